// Runs Deaths in a JVM that it creates itself: embedder LIBJVM SITUATION OPTION...
#include <dlfcn.h>
#include <jni.h>

#include "victim.h"

static void* run_vm(void* argument) {
  char** words = argument;
  JavaVMOption options[16];
  JavaVMInitArgs settings = {.version = JNI_VERSION_1_8, .options = options};
  for (char** word = words + 3; *word; ++word) {
    options[settings.nOptions++] = (JavaVMOption){.optionString = *word};
  }
  jint (*create)(JavaVM**, JNIEnv**, void*) =
      dlsym(dlopen(words[1], RTLD_NOW | RTLD_GLOBAL), "JNI_CreateJavaVM");
  JavaVM* vm;
  JNIEnv* env;
  if (!create || create(&vm, &env, &settings) != JNI_OK) exit(2);
  jclass deaths = (*env)->FindClass(env, "Deaths");
  jobjectArray arguments = (*env)->NewObjectArray(
      env, 1, (*env)->FindClass(env, "java/lang/String"), (*env)->NewStringUTF(env, words[2]));
  (*env)->CallStaticVoidMethod(
      env, deaths, (*env)->GetStaticMethodID(env, deaths, "main", "([Ljava/lang/String;)V"),
      arguments);
  return NULL;
}

int main(int count, char** words) {
  return count < 3 || count > 19 ? 2 : pthread_join(start_thread(run_vm, words), NULL);
}
