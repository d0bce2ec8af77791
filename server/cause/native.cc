#include <algorithm>
#include <array>
#include <map>

#include "schema/text/text.h"
#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

using namespace std::string_view_literals;

constexpr std::array kAllocatorFunctions = {
    "_int_free"sv,    "_int_malloc"sv,   "_int_realloc"sv,     "malloc_consolidate"sv,
    "unlink_chunk"sv, "tcache_get"sv,    "malloc_printerr"sv,  "cfree"sv,
    "free"sv,         "malloc"sv,        "realloc"sv,          "calloc"sv,
    "__libc_free"sv,  "__libc_malloc"sv, "__GI___libc_free"sv, "__GI___libc_malloc"sv};

std::string first_line(std::string_view text) { return shortened(take_line(text), 300); }

// The frame that occurs most often, if it is part of a recursion.
std::pair<const v1::Frame*, size_t> recursion(const Death& death) {
  constexpr size_t kFewestCalls = 10;
  std::map<const v1::Frame*, size_t> counts;
  std::pair<const v1::Frame*, size_t> most{nullptr, kFewestCalls - 1};
  for (const v1::Frame* frame : death.frames) {
    if (++counts[frame] > most.second) most = {frame, counts[frame]};
  }
  return most;
}

}  // namespace

std::string Death::label() const {
  return report.exception_type().empty() ? Rules::built_in().label(trimmed(report.message())) : "";
}

Answer sent_signal(const Death& death) {
  const v1::Signal& signal = death.signal;
  // A sender outside the process's PID namespace appears as pid 0.
  if (death.report.kind() != v1::Report::SIGNAL || !signal.has_sender_pid() ||
      signal.sender_pid() == death.report.process().pid()) {
    return {};
  }
  return LikelyCause{
      "sent_signal",
      fmt::format("Another process sent {}.", signal.name()),
      {fmt::format("The sender was pid {}, uid {}.", signal.sender_pid(), signal.sender_uid())},
      "Find the sender, such as a watchdog. The stacks show where the threads were, not a fault."};
}

Answer resource_limit(const Death& death) {
  const bool cpu = death.signal.name() == "SIGXCPU";
  if (!cpu && death.signal.name() != "SIGXFSZ") return {};
  return LikelyCause{
      "resource_limit",
      cpu ? "The process used up its limit of CPU time."
          : "A file grew past the limit of its size.",
      {fmt::format("The signal is {}.", death.signal.name())},
      cpu ? "Look for a loop in the stacks, or raise `ulimit -t` (LimitCPU= in a unit)."
          : "Rotate the file, or raise `ulimit -f` (LimitFSIZE= in a unit)."};
}

Answer stack_overflow(const Death& death) {
  if (!death.signal.stack_overflow()) return {};
  LikelyCause cause{"stack_overflow",
                    "The thread ran out of stack.",
                    {"The fault is at the end of the thread's stack."}};
  const char* size = death.report.has_jvm() ? "-Xss" : "ulimit -s, or pthread_attr_setstacksize";
  if (const auto [frame, calls] = recursion(death); frame) {
    cause.evidence.push_back(
        fmt::format("{} is on the stack at least {} times.", death.place(*frame), calls));
    cause.next_step =
        fmt::format("Bound the recursion. If its depth is right, enlarge the stack ({}).", size);
  } else {
    cause.next_step =
        fmt::format("Look for a large local array or alloca in {}, or enlarge the stack ({}).",
                    death.culprit(), size);
  }
  return cause;
}

Answer heap_corruption(const Death& death) {
  const std::string& message = death.report.message();
  std::string evidence;
  if (death.signal.name() == "SIGABRT" && death.label() == "heap corruption") {
    evidence = "The allocator said: " + first_line(message);
  } else if (death.bad_access() && !death.frames.empty()) {
    const std::string& name = death.frames[0]->function();
    if (std::ranges::count(kAllocatorFunctions, std::string_view(name).substr(0, name.find('.'))) ==
        0)
      return {};
    evidence = fmt::format("The fault is inside the allocator, in {}.", name);
  } else {
    return {};
  }
  return LikelyCause{
      "heap_corruption",
      "The native heap is corrupt, or a pointer was freed wrongly or twice.",
      {evidence, fmt::format("It came to light in {}; the damage may be older.", death.culprit())},
      "Run the native code under AddressSanitizer or Valgrind, which stop at the first bad write "
      "or free."};
}

Answer smashed_stack(const Death& death) {
  const std::string& message = death.report.message();
  const std::string label = death.label();
  if (label != "stack smashing" && label != "buffer overflow") return {};
  return LikelyCause{
      "buffer_overflow",
      "Code wrote past the end of a buffer.",
      {"The C library said: " + first_line(message)},
      fmt::format("Check the lengths of what {} copies, or run it under AddressSanitizer.",
                  death.culprit())};
}

Answer uncaught_exception(const Death& death) {
  const std::string& type = death.report.exception_type();
  if (type.empty()) return {};
  return LikelyCause{
      "uncaught_exception",
      fmt::format("Nothing caught a C++ exception of type {}.", type),
      {fmt::format("std::terminate was reached from {}.", death.culprit())},
      death.report.has_jvm()
          ? "Catch it before it leaves the JNI function, and throw a Java exception instead."
          : "Catch it, or remove what makes it be thrown."};
}

Answer truncated_file(const Death& death) {
  const v1::Signal& signal = death.signal;
  const v1::Mapping& mapping = signal.fault_mapping();
  if (!death.faulted_with("SIGBUS") || signal.code_name() != "BUS_ADRERR") return {};
  if (!signal.has_fault_mapping() && death.report.source() == v1::Report::HS_ERR) {
    return LikelyCause{
        "mapped_file_error",
        "A file was truncated while it was mapped, or a page of it could not be read or stored.",
        {death.fault(),
         "The kernel gives BUS_ADRERR for a page that a file cannot supply. The log "
         "does not say which file."},
        fmt::format("Find which file {} has mapped, and what shrinks or overwrites it. A full file "
                    "system has the same effect.",
                    death.culprit())};
  }
  if (!mapping.path().starts_with('/')) return {};
  const uint64_t offset = signal.fault_address() - mapping.start() + mapping.offset();
  const std::string where =
      fmt::format("SIGBUS at byte {} of {}, which is mapped into memory.", offset, mapping.path());
  if (mapping.has_file_size() && offset < mapping.file_size()) {
    return LikelyCause{
        "mapped_file_error",
        fmt::format("A page of {} could not be read or stored.", mapping.path()),
        {where, fmt::format("The file is long enough, at {} bytes.", mapping.file_size())},
        "Check whether its file system is full or failing, or whether the file was rewritten in "
        "place."};
  }
  LikelyCause cause{
      "truncated_file",
      fmt::format("{} was truncated while it was mapped{}.", mapping.path(),
                  mapping.has_file_size() ? ", or never was that long" : ", or could not be read"),
      {where},
      "Find what shrinks or overwrites the file. Replace such files by renaming a "
      "new one over them."};
  if (mapping.has_file_size()) {
    cause.evidence.push_back(fmt::format("The file has only {} bytes.", mapping.file_size()));
  } else {
    cause.next_step += " A full or failing file system has the same effect.";
  }
  return cause;
}

Answer unsupported_instruction(const Death& death) {
  const std::string& instruction = death.signal.instruction();
  if (!death.faulted_with("SIGILL") || instruction.empty() || death.at_trap()) return {};
  LikelyCause cause{
      "unsupported_instruction",
      "The code uses an instruction that this CPU does not have.",
      {fmt::format("SIGILL at `{}`, in {}.", instruction, death.culprit())},
      "Build for the oldest CPU in the fleet (not with -march=native), or run on one that has it."};
  if (const auto& cpu = death.report.host().cpu(); !cpu.empty())
    cause.evidence.push_back("The CPU is " + cpu + ".");
  if (!death.frames.empty() && !death.frames[0]->has_module() && death.report.has_jvm()) {
    cause.next_step =
        "The JVM generated this code: limit it to older instructions, as with -XX:UseAVX=2.";
  }
  return cause;
}

Answer division(const Death& death) {
  if (!death.faulted_with("SIGFPE") || death.signal.code_name() != "FPE_INTDIV") return {};
  return LikelyCause{"division",
                     "An integer was divided by zero, or the least integer by -1.",
                     {"The signal is SIGFPE (FPE_INTDIV)."},
                     fmt::format("Check the divisor in {}.", death.culprit())};
}

}  // namespace epitaph::cause
