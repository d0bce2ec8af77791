#include <jni.h>

static int* volatile nowhere;

JNIEXPORT void JNICALL Java_Shop_fault(JNIEnv* env, jclass shop) { *nowhere = 1; }
