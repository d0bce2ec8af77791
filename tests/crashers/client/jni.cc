// The native half of Deaths and Churn, and an agent that crashes while the VM starts.
#include <dlfcn.h>
#include <jni.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>
#include <stdexcept>
#include <thread>

#include "victim.h"

namespace {

JNIEnv* env;
jclass deaths;

void null() { dereference_null(); }
void overflow() { recurse(0); }
void aborts() { abort(); }
void throws() { throw std::out_of_range("no such entry"); }
void fatal_error() { env->FatalError("the ledger is corrupt"); }
void thread_null() { std::thread(null).join(); }
void thread_overflow() { std::thread(overflow).join(); }

void double_free() {
  void* volatile block = malloc(32);
  free(block);
  free(block);
}

// The verifier's interface is the one way to reach fatal() that every product VM has.
void vm_fatal() {
  using Name = const char* (*)(JNIEnv*, jclass, jint);
  reinterpret_cast<Name>(dlsym(RTLD_DEFAULT, "JVM_GetCPFieldNameUTF"))(env, deaths, 1);
}

void limit_memory() {
  const rlimit tiny{4096, 4096};
  setrlimit(RLIMIT_AS, &tiny);
}

void misuse_jni() { env->GetSuperclass(nullptr); }

}  // namespace

extern "C" JNIEXPORT void Java_Deaths_play(JNIEnv* caller, jclass type, jstring name) {
  const Situation situations[] = {SITUATION(null),
                                  SITUATION(overflow),
                                  SITUATION(aborts),
                                  SITUATION(throws),
                                  SITUATION(fatal_error),
                                  SITUATION(thread_null),
                                  SITUATION(thread_overflow),
                                  SITUATION(double_free),
                                  SITUATION(vm_fatal),
                                  SITUATION(limit_memory),
                                  SITUATION(misuse_jni),
                                  {}};
  env = caller;
  deaths = type;
  if (play(situations, env->GetStringUTFChars(name, nullptr)) != 0) exit(2);
}

extern "C" JNIEXPORT jlong Java_Churn_alternateStack(JNIEnv*, jclass) {
  stack_t stack{};
  syscall(SYS_sigaltstack, nullptr, &stack);  // libc's function is told of none
  return reinterpret_cast<jlong>(stack.ss_sp);
}

extern "C" JNIEXPORT jint Agent_OnLoad(JavaVM*, char*, void*) {
  dereference_null();
  return 0;
}
