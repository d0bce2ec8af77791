#include "client/setup/java_exits.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "client/safe/exits.h"
#include "client/safe/jni.h"
#include "client/safe/oom_errors.h"
#include "client/safe/service.h"
#include "client/safe/settings.h"
#include "client/safe/vm.h"
#include "client/setup/throwables.h"

namespace epitaph::client {
namespace {

constexpr int kJni12 = 0x00010002;
constexpr int kVmFunctions = 8;

Span launcher;
int (*get_created_vms)(void** vms, int room, int* count);
void (*halt)(int);
int (*print)(FILE*, const char*, va_list);
int (*print_checked)(FILE*, int, const char*, va_list);

bool is_awaited;
void* vm_functions[kVmFunctions];
int (*detach)(void* java_vm);
void (*describe)(void* jni);
pid_t thrower;
bool throws_reported_oom;

void* jni_of(void* java_vm) {
  void* jni = nullptr;
  return call_jni<int>(java_vm, kGetEnv, &jni, kJni12) == 0 ? jni : nullptr;
}

// The exception stays pending.
void note_pending_exception(void* jni, const void* caller) {
  if (jni == nullptr || !launcher.contains(caller) || !is_bad_exit(1)) return;
  void* throwable = call_jni<void*>(jni, kExceptionOccurred);
  if (throwable == nullptr) return;
  call_jni<void>(jni, kExceptionClear);
  thrower = current_tid();
  throws_reported_oom = is_reported_oom_error(jni, throwable);
  if (!throws_reported_oom)
    describe_throwable(jni, throwable, service_link.region()->exit.exception);
  call_jni<int>(jni, kThrow, throwable);
}

int hooked_detach(void* java_vm) {
  note_pending_exception(jni_of(java_vm), __builtin_return_address(0));
  if (throws_reported_oom && thrower == current_tid()) decline_exit_record();
  return detach(java_vm);
}

void hooked_describe(void* jni) {
  note_pending_exception(jni, __builtin_return_address(0));
  describe(jni);
}

void hear_print(const FILE* stream, const char* format, va_list arguments) {
  if (stream != stderr && stream != stdout) return;
  char line[512];
  va_list copy;
  va_copy(copy, arguments);
  const int size = vsnprintf(line, sizeof line, format, copy);
  va_end(copy);
  if (size > 0) hear_start(line, at_most<size_t>(size, sizeof line - 1));
  // The launcher ends its lines by another call.
  if (launcher.contains(format)) hear_start("\n", 1);
}

int hooked_print(FILE* stream, const char* format, va_list arguments) {
  hear_print(stream, format, arguments);
  return print(stream, format, arguments);
}

int hooked_print_checked(FILE* stream, int level, const char* format, va_list arguments) {
  hear_print(stream, format, arguments);
  return print_checked(stream, level, format, arguments);
}

ssize_t hooked_write(int fd, const void* bytes, size_t size) {
  if (fd == STDOUT_FILENO || fd == STDERR_FILENO) hear_start(static_cast<const char*>(bytes), size);
  return vm.write(fd, bytes, size);
}

void hook_prints(const Module& module) {
  const Rebinding imports[] = {rebinding("vfprintf", print, hooked_print),
                               rebinding("__vfprintf_chk", print_checked, hooked_print_checked)};
  module.rebind(imports, sizeof imports / sizeof *imports);
}

}  // namespace

void hook_java_exits(const Module& module) {
  if (!settings.records_exits) return;
  if (module.find("JLI_Launch") != nullptr) {
    launcher = module.span();
    hook_prints(module);
  }
  if (void* found = module.find("JVM_Halt"); found != nullptr && halt == nullptr) {
    halt = reinterpret_cast<decltype(halt)>(found);
    get_created_vms =
        reinterpret_cast<decltype(get_created_vms)>(module.find("JNI_GetCreatedJavaVMs"));
    hook_prints(module);
  }
  if (module.find("Java_java_lang_Shutdown_halt0") != nullptr) {
    const Rebinding imports[] = {
        {"JVM_Halt", reinterpret_cast<void*>(halt), reinterpret_cast<void*>(epitaph_vm_halt)},
        {"write", reinterpret_cast<void*>(vm.write), reinterpret_cast<void*>(hooked_write)}};
    module.rebind(imports, sizeof imports / sizeof *imports);
  }
}

void await_uncaught_exception() {
  void* java_vm = nullptr;
  int count = 0;
  if (load(is_awaited) || get_created_vms == nullptr || get_created_vms(&java_vm, 1, &count) != 0 ||
      count == 0) {
    return;
  }
  void* jni = jni_of(java_vm);
  if (jni == nullptr || !compare_and_swap(is_awaited, false, true)) return;
  // JNI's table is made to be changed, by agents. That of the JavaVM is read-only.
  describe = reinterpret_cast<decltype(describe)>(table_of(jni)[kExceptionDescribe]);
  store(table_of(jni)[kExceptionDescribe], reinterpret_cast<void*>(hooked_describe));
  for (int n = 0; n < kVmFunctions; ++n) vm_functions[n] = table_of(java_vm)[n];
  detach = reinterpret_cast<decltype(detach)>(vm_functions[kDetachCurrentThread]);
  vm_functions[kDetachCurrentThread] = reinterpret_cast<void*>(hooked_detach);
  store(table_of(java_vm), vm_functions);
}

extern "C" void epitaph_vm_halt_from(int status, void*, void*, const handoff::Context& caller) {
  if (is_bad_exit(status) && !follows_oom_error()) {
    // The JVM has outlived its main thread's exception, unless that thread's handler exits.
    if (thrower != current_tid()) service_link.region()->exit.exception.size = 0;
    note_exit(status, &caller);
    report_exit();
  } else if (is_service()) {
    decline_exit_record();
  }
  halt(status);
}

}  // namespace epitaph::client
