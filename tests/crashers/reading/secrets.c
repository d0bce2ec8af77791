#include <jni.h>
#include <string.h>

/* Faults with the secret on top of the stack, behind pointers in registers and in a register. */
JNIEXPORT jlong JNICALL Java_Secrets_crashHolding(JNIEnv* env, jclass type, jstring secret) {
  (void)type;
  const char* text = (*env)->GetStringUTFChars(env, secret, NULL);
  char copy[64] = {0};
  strncpy(copy, text, sizeof copy - 1);
  jlong piece = 0;
  memcpy(&piece, copy, sizeof piece);
  volatile jlong* volatile nowhere = NULL;
  __asm__ volatile("" : : "r"(copy), "r"(text) : "memory");
  *nowhere = piece;
  return copy[0];
}
