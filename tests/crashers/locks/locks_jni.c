#include <jni.h>
#include <pthread.h>

static pthread_mutex_t native_mutexes[8];

static void run(JNIEnv* env, jobject inside) {
  const jmethodID method =
      (*env)->GetMethodID(env, (*env)->GetObjectClass(env, inside), "run", "()V");
  (*env)->CallVoidMethod(env, inside, method);
}

JNIEXPORT void JNICALL Java_Gate_holdMutex(JNIEnv* env, jclass gate, jint index, jobject inside) {
  (void)gate;
  pthread_mutex_lock(&native_mutexes[index]);
  run(env, inside);
  pthread_mutex_unlock(&native_mutexes[index]);
}

JNIEXPORT void JNICALL Java_Gate_holdMonitor(JNIEnv* env, jclass gate, jobject object,
                                             jobject inside) {
  (void)gate;
  (*env)->MonitorEnter(env, object);
  run(env, inside);
  (*env)->MonitorExit(env, object);
}
