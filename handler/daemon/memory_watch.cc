#include "handler/daemon/memory_watch.h"

#include <algorithm>

#include "handler/daemon/client.h"
#include "handler/daemon/process_table.h"
#include "handler/live/proc_files.h"
#include "handler/watch/history.h"
#include "handler/watch/stuck_thread.h"
#include "handler/worker/checkpoint.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstPulse = 30ms;
constexpr uint64_t kKernelBytesOfAThread = 20 << 10;
constexpr auto kSettlingTime = 1s;
// For the fork and its end, which a look cannot count itself.
constexpr auto kCostOfAFork = 1ms;

bool is_in_our_cgroup(const Client& client) {
  static const MemoryCgroup ours(open_proc_directory(getpid()).get());
  return client.cgroup() == nullptr || client.cgroup()->shares_limit_with(ours);
}

}  // namespace

MemoryWatch::MemoryWatch(Owner& owner, Client& client)
    : owner_(owner),
      client_(client),
      shares_cgroup_(is_in_our_cgroup(client)),
      pace_(shares_cgroup_),
      known_(std::make_unique<v1::Report>()),
      look_(owner.looks),
      hold_(owner.looks),
      pulse_(owner.looks.loop.after(kFirstPulse, [this] { take_pulse(); })) {}

MemoryWatch::~MemoryWatch() = default;

void MemoryWatch::stop() {
  pulse_.reset();
  is_imminent_ = false;
  look_.end();
  hold_.end();
}

void MemoryWatch::take_pulse() {
  const int proc = client_.subject().descriptor(handoff::kProc);
  const MemoryFacts own = memory_in_status(read_text(proc, "status"));
  // It is dying, or its main thread has ended.
  if (own.resident_bytes == 0) return;
  const CgroupRoom cgroup = client_.cgroup() ? client_.cgroup()->room() : CgroupRoom();
  // A thousand threads take a while to die, and give their memory back one by one.
  const bool has_shrunk =
      own.threads < threads_ || cgroup.held_bytes < known_->memory().cgroup_usage_bytes();
  if (has_shrunk && is_being_killed(proc)) return;
  threads_ = own.threads;
  v1::MemoryUse& memory = *known_->mutable_memory();
  memory.set_resident_bytes(own.resident_bytes);
  memory.set_cgroup_usage_bytes(cgroup.held_bytes);
  memory.set_cgroup_limit_bytes(cgroup.limit_bytes);
  pace_.take({std::chrono::steady_clock::now() - start_,
              own.anonymous_bytes + own.threads * kKernelBytesOfAThread, cgroup.limit_bytes,
              cgroup.room_bytes(), own.threads});

  follow_threat();
  const Pace::Look due = pace_.due();
  if (due != Pace::Look::kNone && !look_.is_running() && owner_.looks.pids.size() < Looks::kMost) {
    const bool stacks = due == Pace::Look::kStacks;
    const bool is_mostly_heap = memory.parts().java_heap() > own.anonymous_bytes / 2;
    pace_.begin_look();
    start(look_, {.stacks = stacks, .heap = stacks && is_mostly_heap});
  }
  pulse_ = owner_.looks.loop.after(pace_.next_pulse(), [this] { take_pulse(); });
}

void MemoryWatch::follow_threat() {
  if (std::exchange(is_imminent_, pace_.kill_is_imminent()) != is_imminent_)
    owner_.has_news(client_);
  if (!is_imminent_) {
    may_hold_ = true;
    return hold_.end();
  }
  // In the victim's own cgroup, a look would wait for the very memory that it holds.
  if (may_hold_ && !shares_cgroup_ && known_->has_jvm() && client_.subject().identity.in_proc) {
    may_hold_ = false;
    start(hold_, {.stacks = true, .after_kill = true});
  }
}

void MemoryWatch::take_stacks() {
  if (!look_.is_running() && pace_.has_room_for_look()) start(look_, {.stacks = true});
}

void MemoryWatch::take_capture(int checkpoint) {
  if (v1::Report capture; read_checkpoint(checkpoint, capture)) keep(capture);
  owner_.has_news(client_);
}

void MemoryWatch::start(LookProcess& look, LookOrder order) {
  look.start(
      client_.subject(), [order](int channel) { run_look(channel, order); },
      [this, &look] { take_answer(look); });
}

void MemoryWatch::take_answer(LookProcess& look) {
  clock_t cpu_time_us = 0;
  const Packet packet = look.receive(cpu_time_us);
  if (packet.state == Packet::kNotYet) return;
  // One that has died may have used all its time.
  pace_.pay_for_look(packet.state == Packet::kWhole ? cpu_time_us * 1us + kCostOfAFork : 100ms);
  v1::Report answer;
  if (!packet.descriptors.empty() && read_checkpoint(packet.descriptors[0].get(), answer)) {
    keep(answer);
  }
  look.end();
  owner_.has_news(client_);
}

void MemoryWatch::keep(v1::Report& answer) {
  v1::MemoryUse& memory = *known_->mutable_memory();
  if (answer.time_us() < known_->time_us()) return;
  known_->set_time_us(answer.time_us());
  if (!answer.jvm().version().empty()) {
    const std::string& command = answer.jvm().command();
    if (command != known_->jvm().command()) owner_.found_vm_command(client_, command);
    *known_->mutable_jvm() = answer.jvm();
  }
  if (answer.memory().has_parts())
    add_sample(answer.time_us(), answer.memory().parts(), threads_, memory);
  if (!answer.memory().classes().empty()) {
    *memory.mutable_classes() = answer.memory().classes();
    memory.set_heap_used_bytes(answer.memory().heap_used_bytes());
  }
  const bool is_cut = std::ranges::any_of(
      answer.stacks(), [](const v1::Stack& stack) { return stack.end() == v1::Stack::TIME_LIMIT; });
  const bool is_bare = answer.frames().empty();
  needs_stopped_stacks_ |= client_.stop_time_us != 0 && is_bare && client_.shows_registers();
  if (is_bare || (is_cut && !stacks_.empty())) return;
  if (const v1::Thread* stuck = client_.stop_time_us != 0 ? mark_stuck_shutdown(answer) : nullptr) {
    needs_stopped_stacks_ |= stuck->stack() >= static_cast<uint32_t>(answer.stacks_size()) ||
                             answer.stacks(static_cast<int>(stuck->stack())).frames().empty();
    // Only a kill makes it the culprit.
    answer.mutable_threads(0)->set_crashed(false);
  }
  v1::Report stacks;
  stacks.set_stacks_time_us(answer.time_us());
  stacks.mutable_modules()->Swap(answer.mutable_modules());
  stacks.mutable_frames()->Swap(answer.mutable_frames());
  stacks.mutable_stacks()->Swap(answer.mutable_stacks());
  stacks.mutable_threads()->Swap(answer.mutable_threads());
  stacks.mutable_deadlocks()->Swap(answer.mutable_deadlocks());
  stacks.mutable_missing()->Swap(answer.mutable_missing());
  stacks_ = stacks.SerializeAsString();
}

void MemoryWatch::recall(v1::Report& report) const {
  report.MergeFromString(stacks_);
  if (known_->has_jvm()) *report.mutable_jvm() = known_->jvm();
  report.mutable_memory()->MergeFrom(known_->memory());
  const uint64_t heap = known_->jvm().max_heap_bytes();
  const uint64_t headroom = heap - std::min(heap, known_->memory().parts().java_heap());
  summarize_history(client_.subject().facts.start_time_us, pace_.took_the_last(headroom),
                    *report.mutable_memory());
}

void MemoryWatch::let_go() {
  may_hold_ = false;
  hold_.end();
}

bool MemoryWatch::settle() {
  if (!look_.is_running() && !hold_.is_running()) return false;
  if (std::exchange(is_settling_, true)) return true;
  pulse_ = owner_.looks.loop.after(kSettlingTime, [this] {
    look_.end();
    hold_.end();
    owner_.has_news(client_);
  });
  return true;
}

}  // namespace epitaph
