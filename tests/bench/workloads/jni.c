#include <jni.h>

#include "fault.h"

JNIEXPORT void JNICALL Java_Workload_faultWhenTold(JNIEnv* env, jclass type) {
  (void)env;
  (void)type;
  fault_when_told();
}
