// Causes that the address of a fault shows.
#include <algorithm>
#include <array>

#include "schema/render/access.h"
#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

constexpr std::string_view kUseSanitizer =
    "Run the native code under AddressSanitizer or Valgrind, which stop at the first bad access.";

struct Poison {
  uint32_t pattern;
  const char* meaning;
};

constexpr std::array kPoisons = std::to_array<Poison>({
    {0x5a5a5a5a, "jemalloc's junk for freed memory"},
    {0xa5a5a5a5, "jemalloc's junk for memory that was never initialized"},
    {0xbebebebe, "AddressSanitizer's filling for memory that was never initialized"},
    {0xaaaaaaaa, "Clang's filling for a variable that was never initialized"},
    {0xfefefefe, "GCC's filling for a variable that was never initialized"},
    {0x7f7f7f7f, "PostgreSQL's filling for freed memory"},
    {0xdddddddd, "the filling of Microsoft's debug heap for freed memory"},
    {0xcdcdcdcd, "the filling of Microsoft's debug heap for memory that was never initialized"},
    {0xbaadbabe, "a debug JVM's filling for unused heap"},
    {0xf1f1f1f1, "a debug JVM's filling for memory that was never initialized"},
    {0xabababab, "a debug JVM's filling for released memory"},
    {0xdeadbeef, "a customary mark of freed or unset memory"},
    {0xbaadf00d, "a customary mark of memory that was never initialized"},
    {0xfeeefeee, "a customary mark of freed memory"},
});

// Without the offset of a field.
uint64_t pointer_of(const Death& death) {
  const v1::Access& access = death.signal.access();
  return death.register_value(access.base_register()).value_or(access.address());
}

bool repeats_one_byte(uint64_t value) {
  return value == (value & 0xff) * 0x0101010101010101 && value != 0 && value != UINT64_MAX;
}

bool is_printable(uint64_t value) {
  for (int shift = 0; shift < 64; shift += 8) {
    const uint8_t byte = value >> shift;
    if (byte < ' ' || byte > '~') return false;
  }
  return true;
}

// A sentence, if the instruction has such an index, or an earlier one has added it to a pointer
// that a register still holds.
std::string sign_of_negative_index(const Death& death) {
  constexpr uint64_t kFarthestNamed = 1 << 24;
  constexpr uint64_t kFarthestAdded = 1 << 12;
  const v1::Access& access = death.signal.access();
  const v1::Thread* thread = crashed_thread(death.report);
  const uint64_t pointer = pointer_of(death);
  if (!thread || access.base_register().empty() || pointer < kNullRegion) return {};
  if (const auto index = death.register_value(access.index_register())) {
    if (UINT32_MAX - *index >= kFarthestNamed) return {};
    return fmt::format("{} holds {:#x}, which is {} in 32 bits.", access.index_register(), *index,
                       static_cast<int32_t>(*index));
  }
  std::string sign;
  uint64_t nearest = kFarthestAdded;
  for (const v1::Register& table : thread->registers()) {
    for (const uint64_t size : {1, 2, 4, 8}) {
      const uint64_t index = (pointer - table.value()) / size;
      if (!table.has_points_into() || UINT32_MAX - index >= nearest) continue;
      nearest = UINT32_MAX - index;
      sign = fmt::format("That is element {:#x} of what {} points at, which is {} in 32 bits.",
                         index, table.name(), static_cast<int32_t>(index));
    }
  }
  return sign;
}

const v1::Frame* caller_of_top(const Death& death) {
  return death.frames.size() > 1 ? death.frames[1] : nullptr;
}

bool jumped(const Death& death) {
  return death.bad_access() && death.signal.access().kind() == v1::Access::EXECUTE;
}

}  // namespace

std::optional<uint64_t> Death::register_value(std::string_view name) const {
  const v1::Thread* thread = crashed_thread(report);
  if (!thread || name.empty()) return std::nullopt;
  const auto found = std::ranges::find(thread->registers(), name, &v1::Register::name);
  return found == thread->registers().end() ? std::nullopt : std::optional(found->value());
}

std::string Death::fault() const {
  if (signal.has_access()) return fmt::format("The fault was {}.", access_text(signal));
  if (!signal.has_fault_address()) return fmt::format("The signal is {}.", signal.name());
  return fmt::format("{}{} at address {:#x}.", signal.name(),
                     signal.code_name().empty() ? "" : " (" + signal.code_name() + ")",
                     signal.fault_address());
}

std::optional<uint64_t> Death::stray_pc() const {
  if (!bad_access() || frames.empty() || !signal.has_fault_address()) return std::nullopt;
  const v1::Frame& top = *frames[0];
  const bool is_nowhere =
      top.function().empty() && !top.has_module() && !signal.has_fault_mapping();
  return is_nowhere && top.address() == signal.fault_address() ? std::optional(top.address())
                                                               : std::nullopt;
}

Answer null_call(const Death& death) {
  if (death.stray_pc() != uint64_t{0}) return {};
  LikelyCause cause{
      "null_call",
      "Code called a null function pointer.",
      {"The program counter is 0x0."},
      caller_of_top(death)
          ? fmt::format("Find why the pointer that {} calls is unset.", death.culprit())
          : "Look for an unset callback, or an object used after it was freed."};
  if (crashed_thread(death.report)->vm_operation() == "Exit") {
    cause.evidence.emplace_back(
        "The JVM was exiting, which runs the destructors and exit handlers of native libraries.");
  }
  return cause;
}

Answer below_null(const Death& death) {
  const auto is_below = [](uint64_t value) { return value != 0 && -value < kNullRegion; };
  const uint64_t address = death.signal.access().address();
  // A field's offset may have carried the address past null.
  const uint64_t pointer = address < kNullRegion ? pointer_of(death) : address;
  if (!death.bad_access() || !is_below(pointer)) return {};
  const uint64_t below = -(is_below(pointer_of(death)) ? pointer_of(death) : address);
  return LikelyCause{
      "null_dereference",
      "Code followed a pointer that is just below null.",
      {death.fault(),
       fmt::format("The pointer is -{}: {}, or a null pointer with something subtracted.", below,
                   below == 1 ? "what a failed mmap returns" : "an error code")},
      fmt::format("Find where {} gets the pointer.", death.culprit())};
}

Answer null_dereference(const Death& death) {
  const v1::Signal& signal = death.signal;
  // The kernel reports address zero for a non-canonical pointer too, but with another code.
  if (!death.bad_access() || !signal.has_fault_address() || signal.fault_address() >= kNullRegion ||
      signal.code_name() == "SI_KERNEL" || signal.access().non_canonical() || death.stray_pc()) {
    return {};
  }
  LikelyCause cause{"null_dereference",
                    "Code followed a null pointer.",
                    {death.fault()},
                    fmt::format("Find where {} gets the pointer.", death.culprit())};
  const auto base = death.register_value(signal.access().base_register());
  if (base.value_or(0) != 0 && *base < kNullRegion) {
    cause.summary = "Code followed a pointer that is almost null.";
    cause.evidence.push_back(fmt::format(
        "{} holds {}: a null pointer with an offset added, or a number used as a pointer.",
        signal.access().base_register(), *base));
  } else if (signal.fault_address() != 0) {
    cause.evidence.push_back(
        fmt::format("That is a field or element {} bytes past null.", signal.fault_address()));
  }
  if (const v1::Frame* culprit = culprit_frame(death.report);
      culprit && culprit->kind() == v1::Frame::VM) {
    cause.next_step =
        "The fault is inside the JVM. Run with -Xcheck:jni to rule out a JNI library or "
        "an agent, and try the latest update of this JDK.";
  }
  return cause;
}

Answer wild_jump(const Death& death) {
  const auto pc = death.stray_pc();
  if (!pc || death.signal.code_name() == "SEGV_ACCERR") return {};
  LikelyCause cause{
      "wild_jump",
      "Code jumped to an address that holds no code: its library was unloaded, or a function "
      "pointer or a return address was overwritten.",
      {fmt::format("The program counter is {:#x}, where nothing is mapped.", *pc)},
      "Look for a callback that outlives its library or its object. " + std::string(kUseSanitizer)};
  const v1::Frame* caller = caller_of_top(death);
  if (caller) cause.evidence.push_back(fmt::format("The caller is {}.", death.place(*caller)));
  if (const auto advice = advice_on_callback(death); !advice.empty()) cause.next_step = advice;
  return cause;
}

Answer not_executable(const Death& death) {
  if (!jumped(death) || death.signal.code_name() != "SEGV_ACCERR" || death.frames.empty())
    return {};
  if (death.frames[0]->kind() == v1::Frame::STUB || is_java_frame(*death.frames[0])) {
    return LikelyCause{
        "not_executable",
        "The JVM may not run the code that it has generated.",
        {fmt::format("Fetching an instruction of {} was refused.", death.place(*death.frames[0]))},
        "Look for what takes the right to execute from memory: SELinux's execmem, PaX, security "
        "software, or a library's mprotect."};
  }
  return LikelyCause{
      "not_executable",
      "Code jumped into memory that is not executable.",
      {death.fault()},
      fmt::format("If that is generated code, make it executable with mprotect. Otherwise the "
                  "function pointer that {} calls points at data.",
                  death.culprit())};
}

Answer read_only(const Death& death) {
  const v1::Signal& signal = death.signal;
  if (!death.bad_access() || signal.access().kind() != v1::Access::WRITE ||
      !signal.fault_mapping().permissions().starts_with("r-")) {
    return {};
  }
  return LikelyCause{
      "read_only_memory",
      "Code wrote to memory that is read-only.",
      {death.fault(),
       fmt::format("The mapping's permissions are {}.", signal.fault_mapping().permissions())},
      fmt::format("Find where {} gets the pointer: it may be to a string literal, a constant, or a "
                  "file that was mapped for reading.",
                  death.culprit())};
}

Answer poisoned_pointer(const Death& death) {
  if (!death.signal.has_access() || death.signal.access().has_pointee()) return {};
  const uint64_t pointer = pointer_of(death);
  const auto* poison = std::ranges::find_if(kPoisons, [&](const Poison& each) {
    // Four equal bytes may be the low half of an ordinary number.
    return pointer == each.pattern * 0x100000001 ||
           (pointer == each.pattern && !repeats_one_byte(pointer * 0x100000001));
  });
  if (poison == kPoisons.end() && (!repeats_one_byte(pointer) || is_printable(pointer))) return {};
  return LikelyCause{
      "poisoned_pointer",
      "Code used a pointer that it took from freed, unset or overwritten memory.",
      {death.fault(),
       fmt::format("{:#x} is {}.", pointer,
                   poison != kPoisons.end()
                       ? poison->meaning
                       : "one byte repeated, as memset or MALLOC_PERTURB_ leaves it")},
      fmt::format("Find where {} loads the pointer from. {}", death.culprit(), kUseSanitizer)};
}

Answer bad_index(const Death& death) {
  const std::string sign = death.bad_access() ? sign_of_negative_index(death) : "";
  if (sign.empty()) return {};
  return LikelyCause{
      "bad_index",
      "A negative index or length was used as an unsigned one.",
      {death.fault(), sign},
      fmt::format("Find the subtraction in {} that went below zero. If its inputs cannot do that, "
                  "look for two threads that share the object.",
                  death.culprit())};
}

Answer overrun(const Death& death) {
  const v1::Access& access = death.signal.access();
  if (!death.bad_access() || !access.has_preceding()) return {};
  LikelyCause cause{
      "buffer_overflow",
      fmt::format("Code {} past the end of a buffer.", access.kind() == v1::Access::WRITE  ? "wrote"
                                                       : access.kind() == v1::Access::READ ? "read"
                                                                                           : "ran"),
      {death.fault(),
       fmt::format("It comes from {}, and lands {} bytes past the end of that mapping.",
                   pointee_text(access.preceding()), access.bytes_past_end())},
      fmt::format("Check the index or length in {}.", death.culprit())};
  if (access.preceding().kind() == v1::Pointee::MALLOC) {
    cause.evidence.emplace_back("A freed block would end there too, if the heap has shrunk.");
  }
  return cause;
}

Answer misaligned(const Death& death) {
  const v1::Access& access = death.signal.access();
  if (access.alignment() == 0) return {};
  return LikelyCause{
      "misaligned_access",
      "A vector instruction was given an address that is not aligned.",
      {death.fault(),
       fmt::format("`{}` needs a multiple of {}.", death.signal.instruction(), access.alignment())},
      fmt::format("In {}, look for a cast to a more strictly aligned type, or for memory that "
                  "should come from aligned_alloc.",
                  death.culprit())};
}

Answer flipped_bit(const Death& death) {
  const v1::Access& access = death.signal.access();
  if (!access.has_flipped_bit()) return {};
  return LikelyCause{
      "bit_flip",
      "A pointer differs from a valid one in a single bit.",
      {death.fault(), fmt::format("With bit {} changed, it points into {}. No other bit does that.",
                                  access.flipped_bit(), pointee_text(access.flipped_pointee()))},
      "If it recurs here, look for a tag left in the pointer, or a flag set through a stale one. "
      "If "
      "this host has unrelated crashes too, test its memory."};
}

Answer wild_pointer(const Death& death) {
  if (death.bad_access() && death.signal.code_name() == "SI_KERNEL" &&
      death.signal.instruction() == "ret") {
    return LikelyCause{
        "buffer_overflow",
        "A return address on the stack was overwritten.",
        {fmt::format("The CPU refused the address that {} was to return to.", death.culprit())},
        "Check the lengths of what it copies into local arrays. " + std::string(kUseSanitizer)};
  }
  if (!death.signal.access().non_canonical()) return {};
  const bool is_text = is_printable(pointer_of(death));
  return LikelyCause{
      "wild_pointer",
      is_text ? "A pointer was overwritten with text."
              : "Code used a value that cannot be a pointer: it was overwritten, or never set.",
      {death.fault(), is_text ? "All of its eight bytes are printable characters."
                              : "The kernel tells no such address: it comes from the registers."},
      fmt::format("Find where {} loads it from, and what else writes there. {}", death.culprit(),
                  kUseSanitizer)};
}

}  // namespace epitaph::cause
