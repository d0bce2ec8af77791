#include "client/setup/runtimes.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include "client/safe/actions.h"
#include "client/safe/fault.h"
#include "client/safe/libc.h"
#include "client/safe/oom_errors.h"
#include "client/safe/service.h"
#include "client/safe/stacks.h"
#include "client/safe/state_memory.h"
#include "client/safe/text.h"
#include "client/safe/vm.h"
#include "client/setup/free_hooks.h"
#include "client/setup/java_exits.h"
#include "client/setup/modules.h"
#include "client/setup/start.h"
#include "client/setup/vm_flags.h"

namespace epitaph::client {
namespace {

struct CxxRuntime {
  Span span;
  CurrentException current;
};
constinit CxxRuntime cxx_runtimes[8]{};

int (*bashs_fcntl)(int, int, long);

void note_cxx_runtime(const Module& module) {
  const Span span = module.span();
  auto* current = reinterpret_cast<CurrentException>(module.find("__cxa_current_exception_type"));
  for (CxxRuntime& runtime : cxx_runtimes) {
    // One that was unloaded has left its addresses to this module.
    if (runtime.span.start < span.end && span.start < runtime.span.end) runtime = {};
  }
  for (CxxRuntime& runtime : cxx_runtimes) {
    if (current == nullptr || runtime.current != nullptr) continue;
    runtime = {span, current};
    return;
  }
}

void hook_vm(const Module& libjvm, void* handle_signal) {
  vm.code = libjvm.span();
  vm.handle_signal = reinterpret_cast<decltype(vm.handle_signal)>(handle_signal);
  find_vm_flags(libjvm);
  note_vm_handlers();
  oom_hooks.find_boot_class = reinterpret_cast<decltype(oom_hooks.find_boot_class)>(
      libjvm.find("JVM_FindClassFromBootLoader"));
  oom_hooks.fill_in_stack_trace = reinterpret_cast<decltype(oom_hooks.fill_in_stack_trace)>(
      libjvm.find("JVM_FillInStackTrace"));
  const Rebinding imports[] = {rebinding("sigaction", vm.set_action, vm_sigaction),
                               rebinding("write", vm.write, epitaph_vm_write),
                               rebinding("exit", vm.exit, epitaph_vm_exit),
                               rebinding("_exit", vm.exit_now, epitaph_vm_exit_now)};
  libjvm.rebind(imports, sizeof imports / sizeof *imports);
}

void hook_libjava(const Module& libjava) {
  const Rebinding import = {"JVM_FillInStackTrace",
                            reinterpret_cast<void*>(oom_hooks.fill_in_stack_trace),
                            reinterpret_cast<void*>(epitaph_vm_fill_in)};
  if (oom_hooks.find_boot_class != nullptr) libjava.rebind(&import, 1);
}

// bash takes a close-on-exec descriptor for one of its own, and undoes `exec 49>file` to keep it.
// It asks first, so ours make way.
int fcntl_for_bash(int fd, int command, long argument) {
  if (command == F_GETFD && is_service()) {
    service_link.move_from(fd);
    move_state_file_from(fd);
  }
  return bashs_fcntl(fd, command, argument);
}

void hook_bash(const Module& bash) {
  const Rebinding imports[] = {rebinding("fcntl64", bashs_fcntl, fcntl_for_bash),
                               rebinding("fcntl", bashs_fcntl, fcntl_for_bash)};
  bash.rebind(imports, sizeof imports / sizeof *imports);
}

void rebind_to_hooks(const Module& module) {
  Rebinding imports[kHooks];
  for (unsigned n = 0; n < kHooks; ++n) {
    imports[n] = {name_of(Hook{n}), next_function(Hook{n}), stub_at(epitaph_forwarders, n)};
  }
  module.rebind(imports, kHooks);
}

void look_at(const Module& module) {
  if (module.find("epitaph_client_1") != nullptr) return;
  go_present |= module.find("_cgo_topofstack") != nullptr;
  if (module.find("shell_version_string") != nullptr) hook_bash(module);
  void* vm_handler = module.find("JVM_handle_linux_signal");
  if (vm_handler == nullptr) note_cxx_runtime(module);
  if (vm_handler != nullptr && !vm_present()) hook_vm(module, vm_handler);
  if (module.find("Java_java_lang_Throwable_fillInStackTrace") != nullptr) hook_libjava(module);
  hook_java_exits(module);
  if (!is_interposed()) rebind_to_hooks(module);
  rebind_to_free_hooks(module);
}

int jni_version() { return 0x00010008; }

// The dlsym of libjvm, for names that only the client can answer.
void* look_up_for_vm(void*, const char* name) {
  // -Xcheck:jni looks for sigaction like this, and warns when its handlers are not on top.
  if (equal(name, "sigaction")) return reinterpret_cast<void*>(vm_sigaction);
  // The Java API asks for a built-in library under a new name in each class loader, since the VM
  // lets only one of them load a file.
  if (after(name, "JNI_OnLoad") != nullptr) return reinterpret_cast<void*>(jni_version);
  return Exports(*own_module()).find(name);
}

}  // namespace

void look_at_new_modules() {
  const bool had_vm = vm_present();
  if (!has_hooks() || !visit_new_modules(look_at)) return;
  // An initializer may have set a handler past the hooks.
  if (!sandboxed) catch_signals(kFatalSignals, is_interposed() ? Hooked::kNo : Hooked::kYes);
  if (!had_vm && vm_present()) serve_vm();
}

void* before_dlsym(void* handle, const char* name, uintptr_t caller) {
  if (after(name, "JNI_OnLoad_epitaph_") != nullptr || after(name, "Java_epitaph_") != nullptr ||
      (vm.code.contains(caller) && equal(name, "sigaction"))) {
    return reinterpret_cast<void*>(look_up_for_vm);
  }
  if (vm.code.contains(caller) && after(name, "Java_") != nullptr) {
    await_oom_error();
    await_uncaught_exception();
  }
  // Other look-ups come from interposers, maybe from inside malloc.
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) return next_function(Hook::dlsym);
  look_at_new_modules();
  void* finder = free_hook_finder(name);
  return finder != nullptr ? finder : next_function(Hook::dlsym);
}

void note_abort_by_cxx_runtime(uintptr_t caller) {
  for (const CxxRuntime& runtime : cxx_runtimes) {
    if (runtime.span.contains(caller)) note_exception(runtime.current);
  }
}

}  // namespace epitaph::client
