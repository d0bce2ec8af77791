#include <jni.h>
#include <string.h>

// Leaves the text on the stack and in a register's reach, where hs_err dumps memory.
__attribute__((noinline)) static int extracted_helper(const char* text) {
  volatile char copy[256];
  for (size_t at = 0; at < sizeof copy; ++at) copy[at] = text[at % strlen(text)];
  volatile int* volatile null = NULL;
  return *null + copy[0] + text[0];
}

JNIEXPORT jint JNICALL Java_Extracts_crash(JNIEnv* env, jclass type, jstring text) {
  (void)type;
  return extracted_helper((*env)->GetStringUTFChars(env, text, NULL)) + 1;
}
