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
constexpr char kGivesStackTrace[] = "()[Ljava/lang/StackTraceElement;";
constexpr int kMostLocalReferences = 12 * kMostThrowables;

// The application's overrides may block or throw, and Throwable's own methods take a monitor that
// another thread may hold. So fields are read where they will do.
class Describer {
 public:
  Describer(void* jni, handoff::ExceptionText& text)
      : jni_(jni),
        text_(text),
        throwable_class_(ask<void*>(kFindClass, "java/lang/Throwable")),
        vm_will_print_(has_default_handler()) {}

  void* cause_of(void* throwable) {
    return property(throwable, "getCause", "()Ljava/lang/Throwable;", "cause");
  }

  // Its frames take no more than `room` bytes, so that the root cause has its share.
  void add_throwable(void* throwable, size_t room) {
    const size_t end = text_.size + room;
    add("T");
    add_name(ask<void*>(kGetObjectClass, throwable), "getName");
    add_string(property(throwable, "getMessage", kGivesString, "detailMessage"), kLongestMessage);
    void* trace = stack_trace_of(throwable);
    const int count = trace != nullptr ? call_jni<int>(jni_, kGetArrayLength, trace) : 0;
    int index = 0;
    for (; index < at_most(count, kMostFrames) && text_.size < end; ++index) {
      add_frame(call_jni<void*>(jni_, kGetObjectArrayElement, trace, index));
    }
    if (index < count) add("M");
  }

 private:
  // Nothing, if it throws.
  template <typename Result, typename... Arguments>
  Result ask(JniFunction function, Arguments... arguments) {
    const Result result = call_jni<Result>(jni_, function, arguments...);
    if (call_jni<uint8_t>(jni_, kExceptionCheck) == 0) return result;
    call_jni<void>(jni_, kExceptionClear);
    return {};
  }

  template <typename Result>
  Result call(JniFunction how, void* object, const char* name, const char* signature) {
    if (object == nullptr) return {};
    void* type = ask<void*>(kGetObjectClass, object);
    void* method = ask<void*>(kGetMethodId, type, name, signature);
    call_jni<void>(jni_, kDeleteLocalRef, type);
    return method != nullptr ? ask<Result>(how, object, method, nullptr) : Result{};
  }

  void* call_static(void* type, const char* name, const char* signature) {
    void* method = ask<void*>(kGetStaticMethodId, type, name, signature);
    return method != nullptr ? ask<void*>(kCallStaticObjectMethodA, type, method, nullptr)
                             : nullptr;
  }

  bool has_default_handler() {
    constexpr char kGivesHandler[] = "()Ljava/lang/Thread$UncaughtExceptionHandler;";
    void* threads = ask<void*>(kFindClass, "java/lang/Thread");
    void* groups = ask<void*>(kFindClass, "java/lang/ThreadGroup");
    if (threads == nullptr || groups == nullptr) return false;
    void* own = call<void*>(kCallObjectMethodA,
                            call_static(threads, "currentThread", "()Ljava/lang/Thread;"),
                            "getUncaughtExceptionHandler", kGivesHandler);
    return ask<uint8_t>(kIsInstanceOf, own, groups) != 0 &&
           call_static(threads, "getDefaultUncaughtExceptionHandler", kGivesHandler) == nullptr;
  }

  // As the nearest of the JDK's own classes gives it. Only if that is null, and the JVM is about to
  // call the application's override anyway, do we call it too.
  void* property(void* throwable, const char* getter, const char* signature, const char* field) {
    if (throwable_class_ == nullptr || ask<int>(kPushLocalFrame, kMostLocalReferences) != 0)
      return nullptr;
    void* type = ask<void*>(kGetObjectClass, throwable);
    while (call<void*>(kCallObjectMethodA, type, "getClassLoader", "()Ljava/lang/ClassLoader;") !=
           nullptr) {
      type = ask<void*>(kGetSuperclass, type);
    }
    void* method = ask<void*>(kGetMethodId, type, getter, signature);
    void* value = nullptr;
    if (method != ask<void*>(kGetMethodId, throwable_class_, getter, signature)) {
      value = ask<void*>(kCallNonvirtualObjectMethodA, throwable, type, method, nullptr);
    } else if (void* id = ask<void*>(kGetFieldId, throwable_class_, field, signature + 2)) {
      value = ask<void*>(kGetObjectField, throwable, id);
    }
    // A throwable without a cause has itself in that field.
    if (ask<uint8_t>(kIsSameObject, value, throwable) != 0) value = nullptr;
    if (value == nullptr && vm_will_print_)
      value = call<void*>(kCallObjectMethodA, throwable, getter, signature);
    return ask<void*>(kPopLocalFrame, value);
  }

  // That of a copy, whose monitor nobody else can hold. JDK 8 has no depth.
  void* stack_trace_of(void* throwable) {
    void* copy = throwable_class_ != nullptr ? ask<void*>(kAllocObject, throwable_class_) : nullptr;
    if (copy == nullptr) return nullptr;
    const auto copy_field = [&](const char* name, const char* type, JniFunction get,
                                JniFunction set, auto value) {
      void* id = ask<void*>(kGetFieldId, throwable_class_, name, type);
      if (id != nullptr)
        call_jni<void>(jni_, set, copy, id, ask<decltype(value)>(get, throwable, id));
    };
    void* const object = nullptr;
    copy_field("backtrace", "Ljava/lang/Object;", kGetObjectField, kSetObjectField, object);
    copy_field("stackTrace", kGivesStackTrace + 2, kGetObjectField, kSetObjectField, object);
    copy_field("depth", "I", kGetIntField, kSetIntField, 0);
    return call<void*>(kCallObjectMethodA, copy, "getStackTrace", kGivesStackTrace);
  }

  void add(const char* field, size_t most = kLongestName) {
    const size_t size = strnlen(field, most);
    is_full_ |= text_.size + size >= sizeof text_.bytes;
    if (is_full_) return;
    memcpy(text_.bytes + text_.size, field, size);
    text_.bytes[text_.size + size] = '\0';
    text_.size += size + 1;
  }

  void add_name(void* object, const char* getter) {
    add_string(call<void*>(kCallObjectMethodA, object, getter, kGivesString), kLongestName);
  }

  void add_string(void* string, size_t most) {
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
    add_name(element, "getClassName");
    add_name(element, "getMethodName");
    add_name(element, "getFileName");
    char digits[16];
    add(Writer(digits).add_number(line > 0 ? line : 0).whole());
    call_jni<void>(jni_, kDeleteLocalRef, element);
  }

  void* jni_;
  handoff::ExceptionText& text_;
  void* throwable_class_;
  bool vm_will_print_;
  bool is_full_ = false;
};

}  // namespace

void describe_throwable(void* jni, void* throwable, handoff::ExceptionText& text) {
  text.size = 0;
  if (call_jni<int>(jni, kPushLocalFrame, kMostLocalReferences) != 0) {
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
