// A JNI library that uses the C API beside the Java one.
#include <epitaph/epitaph.h>
#include <jni.h>

#include "victim.h"

static void describe(epitaph_output* out, void* data) { epitaph_print(out, "%s", (char*)data); }

JNIEXPORT void Java_UsesApi_crash(JNIEnv* env, jclass type) {
  (void)env;
  (void)type;
  epitaph_start(NULL);
  epitaph_annotate("side", "native");
  epitaph_breadcrumb("from C");
  epitaph_mark mark;
  epitaph_mark_push(&mark, "jni", describe, "in the call");
  dereference_null();
  epitaph_mark_pop(&mark);
}
