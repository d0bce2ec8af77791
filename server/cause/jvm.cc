#include <algorithm>
#include <array>
#include <cctype>

#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

// The method's name comes from the target and the flag will be pasted into a shell.
std::string exclude_flag(std::string method) {
  if (const size_t dot = method.rfind('.'); dot != std::string::npos) method.replace(dot, 1, "::");
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) || c == '.' || c == ':' || c == '_';
  };
  const std::string flag = "-XX:CompileCommand=exclude,";
  if (std::ranges::all_of(method, plain)) return flag + method;
  std::ranges::replace(method, '\'', '*');
  return fmt::format("'{}{}'", flag, method);
}

bool is_unsafe(const v1::Frame* frame) {
  const std::string& name = frame->function();
  return name.starts_with("Unsafe_") || name.starts_with("sun.misc.Unsafe.") ||
         name.starts_with("jdk.internal.misc.Unsafe.");
}

}  // namespace

Answer compiler_crash(const Death& death) {
  const v1::Thread* thread = crashed_thread(death.report);
  if (!thread || thread->compiling().empty()) return {};
  return LikelyCause{
      "jit_crash",
      fmt::format("The JIT compiler crashed while it compiled {}.", thread->compiling()),
      {fmt::format("The crashed thread, \"{}\", is a compiler thread.", thread->name()),
       fmt::format("It stopped in {}.", death.culprit())},
      fmt::format(
          "Keep the method from being compiled with {} and try the latest update of this JDK.",
          exclude_flag(thread->compiling()))};
}

Answer compiled_code(const Death& death) {
  if (!death.bad_access() && !death.faulted_with("SIGILL")) return {};
  // What was compiled is the method that the innermost frames were inlined into.
  const auto outer = std::ranges::find_if_not(death.frames, &v1::Frame::inlined);
  if (outer == death.frames.end() || (*outer)->kind() != v1::Frame::COMPILED ||
      (*outer)->native_method())
    return {};
  const v1::Frame& frame = **outer;
  return LikelyCause{
      "jit_code",
      "JIT-compiled code faulted: it was miscompiled, or Unsafe or native code gave it a bad "
      "address.",
      {fmt::format("The faulting instruction is in {}, compiled by {}.", death.place(frame),
                   frame.compiler().empty() ? "the JIT" : frame.compiler())},
      fmt::format(
          "Run with {}. If the crash stays, look for misuse of Unsafe, or run with -Xcheck:jni.",
          exclude_flag(frame.function()))};
}

Answer unsafe_access(const Death& death) {
  if (!death.bad_access() || !death.signal.has_fault_address()) return {};
  // Only the JVM's own copying code may lie above the access.
  const auto access = std::ranges::find_if(death.frames, [&](const v1::Frame* frame) {
    const bool copies = frame->kind() == v1::Frame::VM ||
                        (!is_java_frame(*frame) && is_noise(death.report, *frame));
    return is_unsafe(frame) || !copies;
  });
  if (access == death.frames.end() || !is_unsafe(*access)) return {};
  const auto named = [&](std::string_view word) {
    return (*access)->function().find(word) != std::string::npos;
  };
  if (std::ranges::none_of(
          std::array{"Get", "get", "Put", "put", "Set", "set", "Copy", "copy", "ompareAnd"},
          named)) {
    return {};
  }
  const uint64_t address = death.signal.fault_address();
  LikelyCause cause{
      "unsafe_access",
      "Java code used Unsafe on memory that is not mapped, or not open to that access.",
      {fmt::format("{} faulted at address {:#x}.", death.place(**access), address)},
      "Look for a buffer that was freed or unmapped while in use, or for a wrong address or "
      "length."};
  if (address < kNullRegion && death.signal.code_name() != "SI_KERNEL") {
    cause.summary = "Java code gave Unsafe a null address.";
    cause.next_step =
        "Look for an address that is unset, or that was set to 0 when its buffer was closed.";
  }
  const auto caller = std::find_if(access, death.frames.end(), [&](const v1::Frame* frame) {
    return is_java_frame(*frame) && !is_noise(death.report, *frame);
  });
  if (caller != death.frames.end())
    cause.evidence.push_back(fmt::format("It was called by {}.", death.place(**caller)));
  return cause;
}

}  // namespace epitaph::cause
