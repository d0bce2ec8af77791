// The methods of epitaph.Native. Text comes as UTF-8 in a byte array.
#include <stdint.h>

#include "client/safe/crash.h"
#include "client/safe/state.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

// The four functions that we need of JNI's table, whose order the specification fixes. With jni.h
// the client could not be built without a JDK.
struct Jni {
  template <typename Result, int kIndex, typename... Arguments>
  Result call(Arguments... arguments) {
    return reinterpret_cast<Result (*)(Jni*, Arguments...)>(table[kIndex])(this, arguments...);
  }
  int32_t array_length(void* array) { return call<int32_t, 171>(array); }
  void copy_bytes(void* array, int32_t size, char* to) { call<void, 200>(array, 0, size, to); }
  char* buffer_address(void* buffer) { return call<char*, 230>(buffer); }
  int64_t buffer_capacity(void* buffer) { return call<int64_t, 231>(buffer); }

  void* const* table;
};

// The start of an array, with a NUL after it: enough to see that the longest field overflows.
class Bytes {
 public:
  Bytes(Jni* jni, void* array) {
    if (array != nullptr) size_ = at_most<int32_t>(jni->array_length(array), sizeof text_ - 1);
    if (size_ > 0) jni->copy_bytes(array, size_, text_);
    text_[size_] = '\0';
  }
  const char* data() const { return text_; }
  size_t size() const { return size_; }

 private:
  int32_t size_ = 0;
  char text_[sizeof handoff::Request::message];
};

}  // namespace

extern "C" {

EPITAPH_API void Java_epitaph_Native_probe(Jni*, void*) {}

EPITAPH_API void* Java_epitaph_Native_find(Jni* jni, void*, void* key) {
  const Bytes text(jni, key);
  return find_annotation(text.data(), text.size());
}

EPITAPH_API void Java_epitaph_Native_set(Jni* jni, void*, epitaph_annotation* handle, void* value) {
  const Bytes text(jni, value);
  set_annotation(handle, value != nullptr ? text.data() : nullptr, text.size());
}

EPITAPH_API epitaph_token Java_epitaph_Native_push(Jni* jni, void*, void* key, void* value,
                                                   uint8_t on_thread) {
  const Bytes name(jni, key);
  const Bytes text(jni, value);
  return push_annotation(name.data(), name.size(), text.data(), text.size(), on_thread);
}

EPITAPH_API void Java_epitaph_Native_pop(Jni*, void*, epitaph_token token) {
  pop_annotation(token);
}

EPITAPH_API void Java_epitaph_Native_breadcrumb(Jni* jni, void*, void* words) {
  const Bytes text(jni, words);
  add_breadcrumb(text.data(), text.size());
}

EPITAPH_API epitaph_token Java_epitaph_Native_addRange(Jni* jni, void*, void* name, void* buffer) {
  const Bytes text(jni, name);
  return add_range(text.data(), text.size(), jni->buffer_address(buffer),
                   jni->buffer_capacity(buffer));
}

EPITAPH_API void Java_epitaph_Native_removeRange(Jni*, void*, epitaph_token token) {
  remove_range(token);
}

// Java_epitaph_Native_snapshot is one of the stubs of cpu.h.
int epitaph_java_snapshot_from(Jni* jni, void*, void* reason, const handoff::Context& caller) {
  return report_snapshot(Bytes(jni, reason).data(), caller);
}

}  // extern "C"
}  // namespace epitaph::client
