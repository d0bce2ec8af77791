// The native half of the programs whose Java stacks are checked.
#include <jni.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile int returned;

// Neither inlined nor tail-called, so that each leaves a frame.
__attribute__((noinline)) void call_run(JNIEnv* env, jobject task) {
  static jmethodID run;
  if (!run)
    run = (*env)->GetMethodID(env, (*env)->FindClass(env, "java/lang/Runnable"), "run", "()V");
  (*env)->CallVoidMethod(env, task, run);
  ++returned;
}

JNIEXPORT void JNICALL Java_stacks_Jni_call(JNIEnv* env, jclass self, jobject task) {
  (void)self;
  call_run(env, task);
  ++returned;
}

JNIEXPORT void JNICALL Java_stacks_Jni_pauseIf(JNIEnv* env, jclass self, jboolean wait) {
  (void)env, (void)self;
  if (!wait) return;
  for (;;) pause();
}

JNIEXPORT jlong JNICALL Java_stacks_Jni_add(JNIEnv* env, jclass self, jlong left, jlong right) {
  (void)env, (void)self;
  return left + right;
}

JNIEXPORT jint JNICALL Java_stacks_Jni_tid(JNIEnv* env, jclass self) {
  (void)env, (void)self;
  return (jint)syscall(SYS_gettid);
}

// A local reference points at the object's address.
JNIEXPORT jlong JNICALL Java_stacks_Jni_addressOfValue(JNIEnv* env, jclass self, jobject object,
                                                       jlong value) {
  (void)env, (void)self;
  const jlong* word = *(const jlong**)object + 1;  // past the mark word
  while (*word != value) ++word;
  return (jlong)(intptr_t)word;
}

// For foreign-function calls.
void call_pointer(void (*function)(void)) {
  function();
  ++returned;
}
