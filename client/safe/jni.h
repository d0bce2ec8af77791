// The few functions of JNI that the client calls, by their places in its tables.
#pragma once

#include <stdint.h>

namespace epitaph::client {

enum JniFunction : uint8_t {
  kGetEnv = 6,  // these two of a JavaVM
  kDetachCurrentThread = 5,

  kFindClass = 6,
  kGetSuperclass = 10,
  kThrow = 13,
  kExceptionOccurred = 15,
  kExceptionDescribe = 16,
  kExceptionClear = 17,
  kPushLocalFrame = 19,
  kPopLocalFrame = 20,
  kNewGlobalRef = 21,
  kDeleteLocalRef = 23,
  kIsSameObject = 24,
  kAllocObject = 27,
  kGetObjectClass = 31,
  kIsInstanceOf = 32,
  kGetMethodId = 33,
  kCallObjectMethodA = 36,
  kCallIntMethodA = 51,
  kCallNonvirtualObjectMethodA = 66,
  kGetFieldId = 94,
  kGetObjectField = 95,
  kGetIntField = 100,
  kSetObjectField = 104,
  kSetIntField = 109,
  kGetStaticMethodId = 113,
  kCallStaticObjectMethodA = 116,
  kGetStringUtfChars = 169,
  kReleaseStringUtfChars = 170,
  kGetArrayLength = 171,
  kGetObjectArrayElement = 173,
  kExceptionCheck = 228,
};

// Of a JNIEnv or a JavaVM.
inline void**& table_of(void* jni) { return *static_cast<void***>(jni); }

template <typename Result, typename... Arguments>
Result call_jni(void* jni, JniFunction function, Arguments... arguments) {
  using Function = Result(void*, Arguments...);
  return reinterpret_cast<Function*>(table_of(jni)[function])(jni, arguments...);
}

}  // namespace epitaph::client
