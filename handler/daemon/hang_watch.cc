#include "handler/daemon/hang_watch.h"

#include <unistd.h>

#include <algorithm>

#include "handler/daemon/client.h"
#include "handler/daemon/inquiries.h"
#include "handler/daemon/process_table.h"
#include "handler/live/proc_files.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using handoff::Stopping;
using Kind = HangProof::Kind;
using std::chrono::duration_cast;
using std::chrono::milliseconds;

// Many deadlocks come as a program starts, so the first checks are closer together.
constexpr milliseconds kFirstCheck = 2s;
constexpr milliseconds kLongestBetweenChecks = 45s;
constexpr milliseconds kCrowdedRetry = 500ms;
// Most processes have ended by then, and so pay nothing for the stacks.
constexpr milliseconds kFirstStacks = 100ms;
constexpr uint32_t kSynchronizing = 1;

// Nothing for a process that cannot be read, or that a signal or a debugger has stopped.
std::optional<Vitals> read_vitals_of(int memory, int proc, const VitalAddresses& at) {
  bool is_whole = true;
  const auto read = [&]<typename Word>(Address address, Word word) {
    if (address) {
      is_whole &= pread(memory, &word, sizeof word, static_cast<off_t>(address.value())) > 0;
    }
    return word;
  };
  Vitals vitals = {.time = duration_cast<std::chrono::microseconds>(
                       std::chrono::steady_clock::now().time_since_epoch()),
                   .awaits_safepoint = read(at.safepoint_state, uint32_t{}) == kSynchronizing,
                   .safepoint_count = read(at.safepoint_count, uint32_t{}),
                   .full_collections = read(at.full_collections, uint64_t{})};
  for (const Address address : at.collecting_ns) {
    // Half of the range each, so that no sum or difference of corrupt words overflows.
    vitals.collecting += std::chrono::nanoseconds(read(address, uint64_t{}) % (uint64_t{1} << 60));
  }
  if (vitals.awaits_safepoint && is_stopped(proc)) return std::nullopt;
  return is_whole ? std::optional(vitals) : std::nullopt;
}

}  // namespace

HangWatch::HangWatch(const Owner& owner, Client& client)
    : owner_(owner), client_(client), check_(owner.looks) {
  check_later();
}

void HangWatch::stop() {
  has_stopped_ = true;
  check_.end();
  for (EventLoop::Wait* wait : {&next_check_, &next_vitals_, &next_stacks_}) wait->reset();
  let_client_end();
}

void HangWatch::check_later() {
  const auto age = duration_cast<milliseconds>(std::chrono::steady_clock::now() - start_);
  const milliseconds delay = owner_.looks.pids.size() >= Looks::kMost
                                 ? kCrowdedRetry
                                 : std::clamp(2 * age, kFirstCheck, kLongestBetweenChecks);
  next_check_ = owner_.looks.loop.after(delay, [this] {
    if (owner_.looks.pids.size() < Looks::kMost) check_locks();
    check_later();
  });
}

void HangWatch::check_locks() {
  if (check_.is_running()) return;
  const int proc = client_.subject().descriptor(handoff::kProc);
  // A native program's locks show only in its registers.
  if ((client_.has_vm() || client_.shows_registers()) &&
      memory_in_status(read_text(proc, "status")).threads > 1) {
    check_.start(
        client_.subject(),
        [wanted = !vitals_ && !is_stopping_](int channel) { run_hang_check(channel, wanted); },
        [this] { take_locks(); });
  }
  if (!check_.is_running()) let_client_end();
}

void HangWatch::take_locks() {
  HangNews news;
  const Packet packet = check_.receive(news);
  if (packet.state == Packet::kNotYet) return;
  if (news.locks == HangNews::Locks::kCycle) {
    if (is_stopping_) client_.set_stopping(Stopping::kStuck);
    return;
  }
  check_.end();
  if (news.has_vitals) {
    vitals_ = news.vitals;
    read_vitals();
  }
  if (packet.state == Packet::kWhole) {
    const bool is_deadlocked = news.locks == HangNews::Locks::kSameCycleAgain;
    judge(Kind::kDeadlock, is_deadlocked ? std::optional(HangProof()) : std::nullopt);
  }
  let_client_end();
}

void HangWatch::read_vitals() {
  const Subject& subject = client_.subject();
  next_vitals_ = owner_.looks.loop.in_background(
      [memory = shared_copy(subject.descriptor(handoff::kMemory)),
       proc = shared_copy(subject.descriptor(handoff::kProc)),
       at = vitals_.value_or(VitalAddresses())] {
        return read_vitals_of(memory->get(), proc->get(), at);
      },
      [this](const std::optional<Vitals>& vitals) {
        next_vitals_ = owner_.looks.loop.after(Stalls::kInterval, [this] { read_vitals(); });
        if (!vitals) return stalls_.forget();
        stalls_.take(*vitals);
        judge_vitals();
      });
}

void HangWatch::judge_vitals() {
  const std::optional<HangProof> proof = stalls_.proof(is_stopping_);
  for (const Kind kind : {Kind::kSafepoint, Kind::kCollecting}) {
    judge(kind, proof && proof->kind == kind ? proof : std::nullopt);
  }
}

void HangWatch::judge(Kind kind, const std::optional<HangProof>& proof) {
  // One hang brings on others, so the first stands for them.
  if (proof ? stuck_.has_value() : stuck_ != kind) return;
  stuck_ = proof ? std::optional(kind) : std::nullopt;
  owner_.has_news(client_);
  if (!proof || !reported_.insert(kind).second) return;
  is_reporting_ = true;
  if (is_stopping_) client_.set_stopping(Stopping::kStuck);
  owner_.inquiries.start(client_, {Inquiry::Purpose::kHang, *proof},
                         [this, client = client_.shared_from_this()](Outcome outcome) {
                           client->story = std::move(outcome);
                           is_reporting_ = false;
                           let_client_end();
                         });
}

void HangWatch::let_client_end() {
  if (!is_busy() && (is_stopping_ || has_stopped_)) client_.set_stopping(Stopping::kChecked);
}

void HangWatch::told_to_stop() {
  if (has_stopped_ || std::exchange(is_stopping_, true)) return;
  client_.set_stopping(is_reporting_ ? Stopping::kStuck : Stopping::kChecking);
  judge_vitals();
  if (stuck_) {
    let_client_end();
  } else {
    check_locks();
  }
  follow_shutdown(kFirstStacks);
}

// Each wait is half of the time so far, so the last stacks are from the last third of the period.
void HangWatch::follow_shutdown(milliseconds delay) {
  next_stacks_ = owner_.looks.loop.after(delay, [this, delay] {
    follow_shutdown(std::max<milliseconds>(delay * 3 / 2, 400ms));
    if (stuck_) return;
    if (!client_.memory_watch->needs_stopped_stacks()) return client_.memory_watch->take_stacks();
    owner_.inquiries.start(client_, {Inquiry::Purpose::kShutdown},
                           [client = client_.shared_from_this()](const Outcome& outcome) {
                             client->memory_watch->take_capture(outcome.report.get());
                           });
  });
}

}  // namespace epitaph
