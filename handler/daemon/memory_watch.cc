#include "handler/daemon/memory_watch.h"

#include <algorithm>
#include <csignal>

#include "handler/daemon/client.h"
#include "handler/daemon/process_table.h"
#include "handler/live/proc_files.h"
#include "handler/process/packet.h"
#include "handler/watch/history.h"
#include "handler/worker/checkpoint.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstPulse = 30ms;
constexpr uint64_t kKernelBytesOfAThread = 20 << 10;
constexpr auto kSettlingTime = 1s;
// Of all clients together, so that the workers of one service cannot start hundreds at once.
constexpr size_t kMostLooks = 8;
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
      pulse_(owner.loop.after(kFirstPulse, [this] { take_pulse(); })) {}

MemoryWatch::~MemoryWatch() { stop(); }

void MemoryWatch::stop() {
  pulse_.reset();
  is_imminent_ = false;
  end(look_);
  end(hold_);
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
  if (due != Pace::Look::kNone && look_.process.pid == 0 && owner_.looks.size() < kMostLooks) {
    const bool stacks = due == Pace::Look::kStacks;
    const bool is_mostly_heap = memory.parts().java_heap() > own.anonymous_bytes / 2;
    pace_.begin_look();
    start(look_, {.stacks = stacks, .heap = stacks && is_mostly_heap});
  }
  pulse_ = owner_.loop.after(pace_.next_pulse(), [this] { take_pulse(); });
}

void MemoryWatch::follow_threat() {
  if (std::exchange(is_imminent_, pace_.kill_is_imminent()) != is_imminent_)
    owner_.has_news(client_);
  if (!is_imminent_) {
    may_hold_ = true;
    return end(hold_);
  }
  // In the victim's own cgroup, a look would wait for the very memory that it holds.
  if (may_hold_ && !shares_cgroup_ && known_->has_jvm() && client_.subject().identity.in_proc) {
    may_hold_ = false;
    start(hold_, {.stacks = true, .after_kill = true});
  }
}

void MemoryWatch::start(Look& look, LookOrder order) {
  look.process = fork_with_channel([order](int channel) { run_look(channel, order); });
  if (look.process.pid == 0) return;
  owner_.looks.insert(look.process.pid);
  if (!send_job(look.process.channel.get(), {}, client_.subject())) return end(look);
  look.answer = owner_.loop.while_readable(look.process.channel.get(), [&] { take_answer(look); });
}

void MemoryWatch::take_answer(Look& look) {
  clock_t cpu_time_us = 0;
  const Packet packet =
      receive_packet(look.process.channel.get(),
                     {reinterpret_cast<char*>(&cpu_time_us), sizeof cpu_time_us}, false);
  if (packet.state == Packet::kNotYet) return;
  // One that has died may have used all its time.
  pace_.pay_for_look(packet.state == Packet::kWhole ? cpu_time_us * 1us + kCostOfAFork : 100ms);
  v1::Report answer;
  if (!packet.descriptors.empty() && read_checkpoint(packet.descriptors[0].get(), answer)) {
    keep(answer);
  }
  end(look);
  owner_.has_news(client_);
}

void MemoryWatch::keep(v1::Report& answer) {
  v1::MemoryUse& memory = *known_->mutable_memory();
  if (answer.time_us() < known_->time_us()) return;
  known_->set_time_us(answer.time_us());
  if (!answer.jvm().version().empty()) *known_->mutable_jvm() = answer.jvm();
  if (answer.memory().has_parts())
    add_sample(answer.time_us(), answer.memory().parts(), threads_, memory);
  if (!answer.memory().classes().empty()) {
    *memory.mutable_classes() = answer.memory().classes();
    memory.set_heap_used_bytes(answer.memory().heap_used_bytes());
  }
  const bool is_cut = std::ranges::any_of(
      answer.stacks(), [](const v1::Stack& stack) { return stack.end() == v1::Stack::TIME_LIMIT; });
  if (answer.frames().empty() || (is_cut && !stacks_.empty())) return;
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

void MemoryWatch::end(Look& look) {
  if (owner_.looks.contains(look.process.pid)) kill(look.process.pid, SIGKILL);
  look.answer.reset();
  look.process = {};
}

void MemoryWatch::let_go() {
  may_hold_ = false;
  end(hold_);
}

bool MemoryWatch::settle() {
  if (look_.process.pid == 0 && hold_.process.pid == 0) return false;
  if (std::exchange(is_settling_, true)) return true;
  pulse_ = owner_.loop.after(kSettlingTime, [this] {
    end(look_);
    end(hold_);
    owner_.has_news(client_);
  });
  return true;
}

}  // namespace epitaph
