// An agent that faults when the JVM has started.
#include <jvmti.h>

static int* volatile unset;

static void JNICALL on_start(jvmtiEnv* jvmti, JNIEnv* jni, jthread thread) {
  (void)jvmti, (void)jni, (void)thread;
  *unset = 1;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* options, void* reserved) {
  (void)options, (void)reserved;
  jvmtiEnv* jvmti;
  (*vm)->GetEnv(vm, (void**)&jvmti, JVMTI_VERSION_1_0);
  const jvmtiEventCallbacks callbacks = {.VMInit = on_start};
  (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
  return (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
}
