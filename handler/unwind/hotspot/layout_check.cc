#include "handler/unwind/hotspot/layout_check.h"

namespace epitaph::hotspot {
namespace {

// Object.java is a few hundred lines of comment with some methods between.
constexpr uint32_t kFirstLine = 30;
constexpr uint32_t kLastLine = 5000;

bool finds_generated_code(const Jvm& jvm) {
  const Layout& layout = jvm.layout;
  CodeCache code(jvm.peek, layout);
  const Address codelets =
      jvm.peek.pointer(jvm.peek.pointer(layout.interpreter) + layout.queue_buffer);
  const Blob* interpreter = code.find(codelets);
  const Blob* stubs = code.find(jvm.peek.pointer(layout.call_stub_return));
  return interpreter && interpreter->kind == Blob::Kind::kInterpreter && stubs &&
         stubs->name.starts_with("StubRoutines") && !jvm.stubs.codelet(codelets).empty();
}

bool reads_methods(const Jvm& jvm) {
  Methods methods(jvm.peek, jvm.layout);
  const Address object = jvm.peek.pointer(jvm.layout.object_class);
  const Method* hash_code = methods.find(methods.declared(object, "hashCode"));
  const Method* equals = methods.find(methods.declared(object, "equals"));
  if (!hash_code || !equals) return false;
  const uint32_t line = methods.line(*equals, 0);
  // It loads `this`, by a bytecode that the interpreter rewrites, and then its argument.
  constexpr uint8_t kLoadArgument = 0x2b;
  return hash_code->native && !equals->native && !equals->hidden &&
         equals->function == "java.lang.Object.equals" &&
         equals->signature == "(Ljava/lang/Object;)Z" && equals->file == "Object.java" &&
         jvm.peek.at<uint8_t>(equals->bytecodes.start + 1) == kLoadArgument && kFirstLine < line &&
         line < kLastLine;
}

}  // namespace

std::string check_layout(const Jvm& jvm) {
  if (!finds_generated_code(jvm)) return "its interpreter and stubs are not found";
  if (!reads_methods(jvm)) return "the methods of java.lang.Object come out wrong";
  return {};
}

}  // namespace epitaph::hotspot
