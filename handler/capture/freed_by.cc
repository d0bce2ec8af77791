#include "handler/capture/freed_by.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/free_search.h"
#include "handler/capture/stack_writer.h"
#include "handler/region/context.h"
#include "handler/region/copying.h"
#include "schema/fields/missing.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using handoff::FreeDetail;
using handoff::FreeLog;
using handoff::MemoryEvent;

constexpr Address kLowestMapped(4096);
// For a stack whose end the client did not know.
constexpr uint64_t kLargestFrameBytes = 1 << 20;
constexpr std::chrono::seconds kWalkTime(1);

constexpr Stop kEndOfCopy{WalkEnd::kFrameLimit, "only the top of the stack is kept at a free"};
constexpr Stop kUnloaded{WalkEnd::kNoUnwindInfo, "its caller's library has been unloaded since"};
constexpr Stop kDiscarded{WalkEnd::kVmData, "the JVM has discarded its caller's code since"};

template <typename T>
std::unique_ptr<T> read_large(Memory& memory, Address address) {
  auto value = std::make_unique<T>();
  if (!memory.read_bytes(address, std::as_writable_bytes(std::span(value.get(), 1)))) value.reset();
  return value;
}

struct ClientLog {
  const Module* client = nullptr;
  std::unique_ptr<FreeLog> log;
};

// A process may hold several copies of the client, under any names. One of them saw the fault.
ClientLog find_log(Memory& memory, const Modules& modules, Address fault) {
  for (const Module* module : modules.all()) {
    const auto address = modules.find_export(*module, handoff::kFreeLogSymbol);
    auto log = address ? read_large<FreeLog>(memory, *address) : nullptr;
    if (log && log->crash.address == fault.value()) return {module, std::move(log)};
  }
  return {};
}

std::unique_ptr<FreeDetail> read_detail(Memory& memory, const FreeLog& log,
                                        const MemoryEvent& free) {
  if (!free.has_detail || free.detail == 0 || free.detail > log.detail_count) return nullptr;
  auto detail =
      read_large<FreeDetail>(memory, Address(log.details) + (free.detail - 1) * sizeof(FreeDetail));
  return detail && detail->order == free.order ? std::move(detail) : nullptr;
}

const char* why_no_stack(const FreeLog& log, const MemoryEvent& free) {
  if (log.details == 0) return "the process had a seccomp filter, or no memory to keep stacks in";
  return free.has_detail ? "a storm of later frees has taken its place"
                         : "the thread was in a storm of frees, of which only some get a stack";
}

// The kernel names only a whole mapping. If a part was unmapped, the rest still has the name.
std::string_view path_of_rest(Target& target, const Blame& blame) {
  if (!blame.mapping || blame.mapping->call != handoff::MemoryCall::kMapFile) return {};
  for (const uint64_t beside : {blame.free->start - 1, blame.free->end}) {
    const Mapping* rest = mapping_at(target.mappings(), Address(beside));
    if (rest && rest->is_file() && beside >= blame.mapping->start && beside < blame.mapping->end) {
      return rest->path;
    }
  }
  return {};
}

// Memory that was mapped into the hole later has edges of its own, and code runs off those.
bool is_beside_newer_mapping(Target& target, const MemoryEvent& free, Address fault) {
  constexpr uint64_t kLongestStep = 4096;
  const Address start(free.start);
  const Address end(free.end);
  return std::ranges::any_of(target.mappings(), [&](const Mapping& mapping) {
    const auto [from, to] = mapping.range;
    if (free.call == handoff::MemoryCall::kMremap && from <= start) return false;  // what it left
    return mapping.readable && ((fault < from && from < end && from - fault <= kLongestStep) ||
                                (start < to && to <= fault && fault - to < kLongestStep));
  });
}

void add_origin(const FreeDetail& detail, v1::FreedBy& out) {
  Mapping file;
  file.set_path(bytes_of(detail.path));
  out.set_path(valid_utf8(file.path));
  const std::string_view id = bytes_of(detail.build_id);
  out.set_build_id(
      fmt::format("{:02x}", fmt::join(std::vector<uint8_t>(id.begin(), id.end()), "")));
  out.set_name(
      valid_utf8({detail.thread_name, strnlen(detail.thread_name, sizeof detail.thread_name)}));
}

}  // namespace

// The target's memory with one thread's stack as it was. What was not copied of that stack cannot
// be read, since the frames that are there now would pass for callers.
class FreedByReader::PastStack final : public Memory {
 public:
  PastStack(Target& target, Modules& modules, const FreeDetail& detail)
      : present_(target.memory()),
        registers_(registers_of(detail.context, target.cpu())),
        copy_(bytes_of(detail.stack)),
        stack_{registers_.sp(), detail.stack_end != 0 ? Address(detail.stack_end)
                                                      : registers_.sp() + kLargestFrameBytes},
        unwinder_(target.cpu(), *this, modules) {}

  size_t read_some(Address address, std::span<std::byte> out) override {
    if (!walking_ || !stack_.contains(address)) return present_.read_some(address, out);
    const uint64_t offset = std::min<uint64_t>(address - stack_.start, copy_.size());
    const size_t size = std::min(out.size(), copy_.size() - offset);
    std::memcpy(out.data(), copy_.data() + offset, size);
    ran_out_ |= size == 0;
    return size;
  }

  WalkedStack walk() {
    WalkedStack stack;
    walking_ = true;
    unwinder_.walk_past(registers_, Deadline::after(kWalkTime), stack);
    if (ran_out_) {
      stack.stop = kEndOfCopy;
    } else if (stack.stop.end != WalkEnd::kComplete) {
      drop_unconfirmed(stack);
    }
    return stack;
  }

 private:
  // Newer code can lie where the frame's was, and by chance have a call at the same address. Its
  // frame then has another size, and leads nowhere.
  static void drop_unconfirmed(WalkedStack& stack) {
    auto& frames = stack.frames;
    if (frames.empty() || !frames.back().jvm || stack.stop.end != WalkEnd::kBadFrame) return;
    if (frames.back().jvm->kind == JvmFrame::Kind::kInterpreted) return;
    frames.pop_back();
    while (!frames.empty() && frames.back().jvm && frames.back().jvm->inlined) frames.pop_back();
    stack.stop = kDiscarded;
  }

  Memory& present_;
  Registers registers_;
  std::string copy_;
  AddressRange stack_;
  bool walking_ = false;
  bool ran_out_ = false;
  Unwinder unwinder_;
};

FreedByReader::FreedByReader() = default;
FreedByReader::~FreedByReader() = default;

void FreedByReader::add(Target& target, Modules& modules, Unwinder& unwinder,
                        const SignalInfo& fault, StackTable& table, v1::Report& report) {
  // With any other code something was mapped there, whatever is by now.
  if (fault.number != SIGSEGV || fault.code != SEGV_MAPERR || fault.address < kLowestMapped) return;
  const ClientLog found = find_log(target.memory(), modules, fault.address);
  if (!found.log) return;
  const FreeLog& log = *found.log;
  const Blame blame = blame_in(log);
  if (blame.is_unsure) {
    add_missing(report, "who freed the memory, if anybody did",
                "a storm of later frees and mappings has taken its place");
  }
  if (!blame.free || is_beside_newer_mapping(target, *blame.free, fault.address)) return;

  const MemoryEvent& free = *blame.free;
  v1::FreedBy& out = *report.mutable_freed_by();
  out.set_call(static_cast<v1::FreedBy::Call>(free.call));
  out.set_tid(free.tid);
  out.set_time_us(free.time_ns / 1000);
  out.set_before_fault_us(std::max<int64_t>(log.crash.time_ns / 1000 - out.time_us(), 0));
  out.set_start(free.start);
  out.set_end(free.end);
  out.set_offset(free.offset);
  was_part_ = free.call == handoff::MemoryCall::kMunmap &&
              (!blame.mapping || blame.mapping->start != free.start);
  const auto detail = read_detail(target.memory(), log, free);
  if (detail) add_origin(*detail, out);
  if (out.path().empty()) out.set_path(valid_utf8(path_of_rest(target, blame)));

  // The kernel's name is cut short, and under JDK 8 it is "java".
  v1::Thread thread;
  thread.set_tid(free.tid);
  unwinder.describe_thread(thread);
  if (!thread.name().empty()) out.set_name(thread.name());
  const auto threads = target.threads();
  if (const auto alive = std::ranges::find(threads, free.tid, &Thread::tid);
      out.name().empty() && alive != threads.end()) {
    out.set_name(valid_utf8(target.thread_name(alive - threads.begin())));
  }
  if (!detail) return out.set_no_stack(why_no_stack(log, free));

  past_ = std::make_unique<PastStack>(target, modules, *detail);
  WalkedStack stack = past_->walk();
  auto& frames = stack.frames;
  const auto unloaded = std::ranges::find_if(frames, [&](const WalkedFrame& frame) {
    return was_unloaded_since(log, frame.pc.value() - 1, free.order);
  });
  if (unloaded != frames.end()) stack.stop = kUnloaded;
  frames.erase(unloaded, frames.end());
  // dlclose is recorded from inside libc, which the client has called.
  const auto own = std::ranges::find_if(frames, [&](const WalkedFrame& frame) {
    const Module* module = module_of(modules, frame);
    return module != found.client &&
           !(module && module->file_name().starts_with("libc.so") && &frame != &frames.back() &&
             module_of(modules, (&frame)[1]) == found.client);
  });
  frames.erase(frames.begin(), own);
  out.set_stack(table.add(stack));
}

void FreedByReader::drop_if_overrun(v1::Report& report) const {
  const v1::Access& access = report.signal().access();
  if (!was_part_ && access.has_preceding() &&
      report.freed_by().start() >= access.address() - access.bytes_past_end()) {
    report.clear_freed_by();
  }
}

}  // namespace epitaph
