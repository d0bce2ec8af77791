#include "client/setup/throwables.h"

#include <string.h>

#include "client/safe/jni.h"
#include "client/safe/system.h"
#include "client/safe/text.h"

namespace epitaph::client {
namespace {

constexpr int kMostThrowables = 12;
constexpr int kMostFrames = 64;
constexpr size_t kLongestMessage = 2048;
constexpr size_t kLongestName = 512;
constexpr char kGivesString[] = "()Ljava/lang/String;";

class Describer {
 public:
  Describer(void* jni, handoff::ExceptionText& text) : jni_(jni), text_(text) {}

  // An application may override these methods, and throw from them.
  template <typename Result>
  Result call(JniFunction how, void* object, const char* name, const char* signature) {
    if (object == nullptr) return {};
    void* type = call_jni<void*>(jni_, kGetObjectClass, object);
    void* method = call_jni<void*>(jni_, kGetMethodId, type, name, signature);
    call_jni<void>(jni_, kDeleteLocalRef, type);
    const Result result =
        method != nullptr ? call_jni<Result>(jni_, how, object, method, nullptr) : Result{};
    if (call_jni<uint8_t>(jni_, kExceptionCheck) == 0) return result;
    call_jni<void>(jni_, kExceptionClear);
    return {};
  }

  void* cause_of(void* throwable) {
    return call<void*>(kCallObjectMethodA, throwable, "getCause", "()Ljava/lang/Throwable;");
  }

  // Its frames take no more than `room` bytes, so that the root cause has its share.
  void add_throwable(void* throwable, size_t room) {
    const size_t end = text_.size + room;
    add("T");
    add_string(call_jni<void*>(jni_, kGetObjectClass, throwable), "getName", kLongestName);
    add_string(throwable, "getMessage", kLongestMessage);
    void* trace = call<void*>(kCallObjectMethodA, throwable, "getStackTrace",
                              "()[Ljava/lang/StackTraceElement;");
    const int count = trace != nullptr ? call_jni<int>(jni_, kGetArrayLength, trace) : 0;
    int index = 0;
    for (; index < at_most(count, kMostFrames) && text_.size < end; ++index) {
      add_frame(call_jni<void*>(jni_, kGetObjectArrayElement, trace, index));
    }
    if (index < count) add("M");
  }

 private:
  void add(const char* field, size_t most = kLongestName) {
    const size_t size = strnlen(field, most);
    is_full_ |= text_.size + size >= sizeof text_.bytes;
    if (is_full_) return;
    memcpy(text_.bytes + text_.size, field, size);
    text_.bytes[text_.size + size] = '\0';
    text_.size += size + 1;
  }

  void add_string(void* object, const char* method, size_t most) {
    void* string = call<void*>(kCallObjectMethodA, object, method, kGivesString);
    const char* bytes = string != nullptr
                            ? call_jni<const char*>(jni_, kGetStringUtfChars, string, nullptr)
                            : nullptr;
    add(bytes != nullptr ? bytes : "", most);
    if (bytes != nullptr) call_jni<void>(jni_, kReleaseStringUtfChars, string, bytes);
    call_jni<void>(jni_, kDeleteLocalRef, string);
  }

  void add_frame(void* element) {
    constexpr int kNativeMethod = -2;
    const int line = call<int>(kCallIntMethodA, element, "getLineNumber", "()I");
    add(line == kNativeMethod ? "N" : "F");
    add_string(element, "getClassName", kLongestName);
    add_string(element, "getMethodName", kLongestName);
    add_string(element, "getFileName", kLongestName);
    char digits[16];
    add(Writer(digits).add_number(line > 0 ? line : 0).whole());
    call_jni<void>(jni_, kDeleteLocalRef, element);
  }

  void* jni_;
  handoff::ExceptionText& text_;
  bool is_full_ = false;
};

}  // namespace

void describe_throwable(void* jni, void* throwable, handoff::ExceptionText& text) {
  text.size = 0;
  if (call_jni<int>(jni, kPushLocalFrame, 8 * kMostThrowables) != 0) {
    return call_jni<void>(jni, kExceptionClear);
  }
  Describer describer(jni, text);
  void* chain[kMostThrowables];
  int count = 0;
  // A longer chain loses its middle. One that is a circle ends where it comes round.
  for (int steps = 0; throwable != nullptr && steps < 4 * kMostThrowables; ++steps) {
    bool is_known = false;
    for (int n = 0; n < count; ++n) {
      is_known |= call_jni<uint8_t>(jni, kIsSameObject, chain[n], throwable) != 0;
    }
    if (is_known) break;
    count = at_most(count + 1, kMostThrowables);
    chain[count - 1] = throwable;
    throwable = describer.cause_of(throwable);
  }
  for (int n = 0; n < count; ++n) {
    describer.add_throwable(chain[n], (sizeof text.bytes - text.size) / (count - n));
  }
  call_jni<void*>(jni, kPopLocalFrame, nullptr);
}

}  // namespace epitaph::client
