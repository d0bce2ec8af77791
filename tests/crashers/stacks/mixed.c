#include <jni.h>

static int* volatile nowhere;

__attribute__((noipa)) void mixed_fault(void) { *nowhere = 1; }

JNIEXPORT void JNICALL Java_Mixed_crash(JNIEnv* env, jclass type) {
  (void)env;
  (void)type;
  mixed_fault();
  __asm__ volatile("" ::: "memory");
}
