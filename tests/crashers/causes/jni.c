// The native methods of Guests.java.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jni.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#define METHOD(name) JNIEXPORT void JNICALL Java_Guests_##name
#define UNUSED __attribute__((unused))

static struct sigaction previous;
static int* volatile unset;

static void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void fault_again(int number) { signal(number, SIG_DFL); }

static void chain(int number, siginfo_t* info, void* context) {
  previous.sa_sigaction(number, info, context);
}

METHOD(takeHandler)(UNUSED JNIEnv* jni, UNUSED jclass self, jint how) {
  const struct sigaction actions[] = {{.sa_handler = raise_again},
                                      {.sa_handler = fault_again},
                                      {.sa_handler = SIG_DFL},
                                      {.sa_sigaction = chain, .sa_flags = SA_SIGINFO}};
  sigaction(SIGSEGV, &actions[how], &previous);
}

METHOD(writeToNull)(UNUSED JNIEnv* jni, UNUSED jclass self) { *unset = 1; }

METHOD(giveUp)(JNIEnv* jni, UNUSED jclass self) { (*jni)->FatalError(jni, "ledger is corrupt"); }

METHOD(useBadReference)(JNIEnv* jni, UNUSED jclass self) {
  *unset = (*jni)->GetArrayLength(jni, (jarray)0x123456789000);
}

// Past the end of the array, over the headers of the objects that follow.
METHOD(overfill)(JNIEnv* jni, UNUSED jclass self, jbyteArray array) {
  void* bytes = (*jni)->GetPrimitiveArrayCritical(jni, array, NULL);
  memset(bytes, 0x70, 512);
  (*jni)->ReleasePrimitiveArrayCritical(jni, array, bytes, 0);
}

METHOD(sample)(JNIEnv* jni, UNUSED jclass self) {
  struct {
    JNIEnv* jni;
    jint count;
    void* frames;
  } trace = {jni, 0, NULL};
  ucontext_t context;
  getcontext(&context);
  void (*walk)(void*, jint, void*) = dlsym(RTLD_DEFAULT, "AsyncGetCallTrace");
  // It reads the thread's environment before anything else.
  walk(unset, 8, &context);
  *unset = trace.count;
}
