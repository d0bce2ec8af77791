#include "client/setup/hooks.h"

#include <dlfcn.h>
#include <string.h>

#include "client/cpu/cpu.h"
#include "client/safe/crash.h"
#include "client/safe/process.h"
#include "client/safe/signals.h"
#include "client/safe/stopping.h"
#include "client/safe/vm.h"
#include "client/setup/modules.h"
#include "client/setup/stacks.h"
#include "client/setup/start.h"
#include "client/setup/vm_flags.h"

namespace epitaph::client {
namespace {

// By the number of their forwarder. From kFirstEnd on, each ends this process image.
constexpr char kForwarded[][12] = {"abort",  "dlsym",  "_exit",  "_Exit",   "quick_exit",
                                   "daemon", "execve", "execv",  "execvp",  "execvpe",
                                   "execl",  "execle", "execlp", "fexecve", "execveat"};
enum : size_t {
  kAbort,
  kDlsym,
  kFirstEnd,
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
  if (number >= kFirstEnd) before_ordinary_end();
  for (const CxxRuntime& runtime : cxx_runtimes) {
    if (number == kAbort && runtime.span.contains(caller)) note_exception(runtime.current);
  }
  return hooks[number].real;
}

}  // namespace epitaph::client
