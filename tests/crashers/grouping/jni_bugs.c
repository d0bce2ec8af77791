/* Each function is harmless until it is armed, so that its callers can be compiled first. */
#include <jni.h>
#include <stdlib.h>
#include <string.h>

static int* volatile nothing;
static char buffer[256];

__attribute__((noinline)) static void load_block(void) { memcpy(buffer, nothing, sizeof buffer); }
__attribute__((noinline)) static void store_block(void) { memcpy(nothing, buffer, sizeof buffer); }
inline __attribute__((always_inline)) static void touch_index(void) { nothing[1] = 1; }

JNIEXPORT void JNICALL Java_Bugs_touch(JNIEnv* env, jclass type, jint armed) {
  (void)env, (void)type;
  if (armed) touch_index();
}

JNIEXPORT void JNICALL Java_Bugs_load(JNIEnv* env, jclass type, jint armed) {
  (void)env, (void)type;
  if (armed) load_block();
}

JNIEXPORT void JNICALL Java_Bugs_store(JNIEnv* env, jclass type, jint armed) {
  (void)env, (void)type;
  if (armed) store_block();
}

JNIEXPORT void JNICALL Java_Bugs_giveUp(JNIEnv* env, jclass type, jint armed) {
  (void)env, (void)type;
  if (armed) abort();
}

JNIEXPORT void JNICALL Java_Bugs_fatal(JNIEnv* env, jclass type, jint armed) {
  (void)type;
  if (armed) (*env)->FatalError(env, "the index is gone");
}

JNIEXPORT void JNICALL Java_Bugs_misuse(JNIEnv* env, jclass type, jint armed) {
  (void)type;
  if (armed) (*env)->GetArrayLength(env, (jarray)nothing);
}
