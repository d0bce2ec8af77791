#include "client/setup/hooks.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>

#include "client/cpu/cpu.h"
#include "client/safe/crash.h"
#include "client/safe/fault.h"
#include "client/safe/link.h"
#include "client/safe/process.h"
#include "client/safe/stopping.h"
#include "client/safe/thread_state.h"
#include "client/safe/vm.h"
#include "client/setup/modules.h"
#include "client/setup/stacks.h"
#include "client/setup/start.h"
#include "client/setup/vm_flags.h"

namespace epitaph::client {
namespace {

// By the number of their forwarder. From kFirstEnd on, each ends this process image, and from
// kFirstAttempt on it may fail to. The last three take a list, where the three before take an
// array.
constexpr char kForwarded[][12] = {
    "abort",    "dlsym",   "prctl", "_exit",  "_Exit",  "quick_exit", "daemon", "fexecve",
    "execveat", "execvpe", "execv", "execve", "execvp", "execl",      "execle", "execlp"};
enum : size_t {
  kAbort,
  kDlsym,
  kPrctl,
  kFirstEnd,
  kFirstAttempt = 6,
  kLists = 3,
  kForwardedCount = sizeof kForwarded / sizeof *kForwarded
};
static_assert(kForwardedCount <= kForwarders);
constexpr size_t kHookCount = kForwardedCount + 3;
constexpr size_t kVmHookCount = 4;

Hook hooks[kHookCount];
Hook vm_hooks[kVmHookCount];
bool sees_every_end = true;

struct CxxRuntime {
  Span span;
  CurrentException current;
};
CxxRuntime cxx_runtimes[8];

// Returns the real function.
[[gnu::noinline]] void* bind(Hook& hook, const char* name, void* replacement) {
  hook = {name, dlsym(RTLD_DEFAULT, name), replacement};
  return hook.real;
}

template <typename Real, typename Replacement>
[[gnu::always_inline]] inline void bind(Hook& hook, const char* name, Real*& real,
                                        Replacement* replacement) {
  real = reinterpret_cast<Real*>(bind(hook, name, reinterpret_cast<void*>(replacement)));
}

// Returns whether the module is one, and has a slot.
bool note_cxx_runtime(const Module& module) {
  const Span span = module.span();
  auto* current = reinterpret_cast<CurrentException>(module.find("__cxa_current_exception_type"));
  for (CxxRuntime& runtime : cxx_runtimes) {
    // One that was unloaded has left its addresses to this module.
    if (runtime.span.start < span.end && span.start < runtime.span.end) runtime = {};
  }
  for (CxxRuntime& runtime : cxx_runtimes) {
    if (current == nullptr || runtime.current != nullptr) continue;
    runtime = {span, current};
    return true;
  }
  return false;
}

void hook_module(const Module& module) {
  if (module.find("epitaph_client_1") != nullptr) return;
  // Go's runtime exits by a system call of its own.
  if (module.find("_cgo_topofstack") != nullptr) sees_every_end = false;
  void* vm_handler = vm_present() ? nullptr : module.find("JVM_handle_linux_signal");
  if (vm_handler != nullptr) {
    vm.code = module.span();
    vm.handle_signal = reinterpret_cast<decltype(vm.handle_signal)>(vm_handler);
    note_vm_handlers();
    record_inlining(module);
    module.hook(vm_hooks, kVmHookCount);
  }
  const size_t first = vm_handler == nullptr && note_cxx_runtime(module) ? kAbort : kDlsym;
  module.hook(hooks + first, kHookCount - first);
}

int jni_version() { return 0x00010008; }

// The dlsym of libjvm, for names that only the client can answer.
void* look_up_for_vm(void*, const char* name) {
  // -Xcheck:jni looks for sigaction like this, and warns when its handlers are not on top.
  if (name[0] == 's') return reinterpret_cast<void*>(vm_sigaction);
  // The Java API asks for a built-in library under a new name in each class loader, since the VM
  // lets only one of them load a file.
  if (name[1] == 'N') return reinterpret_cast<void*>(jni_version);
  void* found = dlsym(RTLD_DEFAULT, name);
  // No tail call: dlsym searches the scope of its caller, which has to be this library.
  asm volatile("");
  return found;
}

void* before_dlsym(void* handle, const char* name, uintptr_t caller) {
  if (starts_with(name, "JNI_OnLoad_epitaph_") || starts_with(name, "Java_epitaph_") ||
      (vm.code.contains(caller) && strcmp(name, "sigaction") == 0)) {
    return reinterpret_cast<void*>(look_up_for_vm);
  }
  // Other look-ups come from interposers, maybe from inside malloc.
  if (handle != RTLD_DEFAULT && handle != RTLD_NEXT) {
    const bool had_vm = vm_present();
    visit_new_modules(hook_module);
    if (!had_vm && vm_present()) serve_vm();
  }
  return hooks[kDlsym].real;
}

// One of the two comes before a process gives itself a seccomp filter, also through libseccomp.
bool starts_sandbox(const void* argument) {
  const auto option = static_cast<int>(reinterpret_cast<intptr_t>(argument));
  return option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP;
}

// Each argument of these functions takes one register.
[[gnu::noinline]] int attempt_end(const void* a, const void* b, const void* c, const void* d,
                                  const void* e) {
  const int result =
      reinterpret_cast<decltype(&attempt_end)>(hooks[this_thread.hook].real)(a, b, c, d, e);
  run_on();
  return result;
}

int attempt_exec_of_list(const char* path, ...) {
  va_list list;
  va_start(list, path);
  size_t count = 1;
  while (va_arg(list, char*) != nullptr) ++count;
  va_end(list);
  // And the word after the null, which for execle is the environment.
  auto** words = static_cast<char**>(__builtin_alloca((count + 1) * sizeof(char*)));
  va_start(list, path);
  for (size_t n = 0; n <= count; ++n) words[n] = va_arg(list, char*);
  va_end(list);
  this_thread.hook -= kLists;
  return attempt_end(path, static_cast<void*>(words), words[count], nullptr, nullptr);
}

}  // namespace

bool install_hooks() {
  auto* forwarder = reinterpret_cast<char*>(epitaph_forwarders);
  for (size_t n = 0; n < kForwardedCount; ++n) {
    bind(hooks[n], kForwarded[n], forwarder + n * kForwarderBytes);
  }
  // A static program has no imports.
  if (hooks[kDlsym].real == nullptr) return false;
  bind(hooks[kForwardedCount], "pthread_create", real_pthread_create, hooked_pthread_create);
  bind(hooks[kForwardedCount + 1], "sigaction", real_sigaction, hooked_sigaction);
  bind(hooks[kForwardedCount + 2], "signal", real_signal, hooked_signal);
  bind(vm_hooks[0], "sigaction", real_sigaction, vm_sigaction);
  bind(vm_hooks[1], "write", vm.write, epitaph_vm_write);
  bind(vm_hooks[2], "exit", vm.exit, epitaph_vm_exit);
  bind(vm_hooks[3], "_exit", vm.exit_now, epitaph_vm_exit_now);
  visit_new_modules(hook_module);
  return sees_every_end;
}

void before_ordinary_end() {
  report_undecided();
  if (!finish_vm_crash()) yield_to_crash();
  mark_ordinary_end();
}

extern "C" void* epitaph_before_call(void* first, const char* second, uintptr_t number,
                                     uintptr_t caller) {
  if (number == kDlsym) return before_dlsym(first, second, caller);
  if (number == kPrctl && starts_sandbox(first) && own_process()) sign_off_for_good();
  if (number >= kFirstEnd) before_ordinary_end();
  this_thread.hook = number;
  if (number >= kForwardedCount - kLists) return reinterpret_cast<void*>(attempt_exec_of_list);
  if (number >= kFirstAttempt) return reinterpret_cast<void*>(attempt_end);
  for (const CxxRuntime& runtime : cxx_runtimes) {
    if (number == kAbort && runtime.span.contains(caller)) note_exception(runtime.current);
  }
  return hooks[number].real;
}

}  // namespace epitaph::client
