#include "handler/worker/look.h"

#include <sys/prctl.h>

#include <csignal>
#include <ctime>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/capture.h"
#include "handler/capture/facts.h"
#include "handler/live/exit_hold.h"
#include "handler/process/alarm.h"
#include "handler/process/packet.h"
#include "handler/worker/checkpoint.h"
#include "handler/worker/subject_process.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr auto kReadingTime = 2s;
constexpr auto kNamingTime = 500ms;
constexpr auto kLongestLook = 5s;
// These two delay a restart.
constexpr auto kReadingTimeAfterKill = 50ms;
constexpr auto kLongestHold = 80ms;

class Look {
 public:
  Look(const Subject& subject, LookOrder order) : subject_(subject), order_(order) {}

  void read(Deadline deadline) {
    auto opened = LiveProcess::open(access_to(subject_));
    if (!opened) return;
    process_ = *std::move(opened);
    const uint64_t before = process_->memory_facts().resident_bytes;
    if (order_.stacks && !order_.after_kill) process_->list_running_threads();
    if (!is_image_of(*process_, subject_)) return;
    start_report("", report_);
    using Threads = CaptureOptions::Threads;
    capture_.emplace(*process_, std::nullopt, deadline, report_,
                     CaptureOptions{.memory = true,
                                    .heap = order_.heap,
                                    .threads = order_.after_kill ? Threads::kKilled
                                               : order_.stacks   ? Threads::kRunning
                                                                 : Threads::kLeftOut});
    // What is read of a process while its memory goes would be wrong.
    if (process_->memory_facts().resident_bytes <= before / 4 * 3) capture_.reset();
  }

  UniqueFd result() {
    if (!capture_) return {};
    if (order_.stacks) {
      capture_->finish();
      symbolize(report_, capture_->symbols(Deadline::after(kNamingTime)));
    }
    return write_checkpoint(report_);
  }

 private:
  const Subject& subject_;
  LookOrder order_;
  v1::Report report_;
  std::unique_ptr<LiveProcess> process_;
  std::optional<Capture> capture_;
};

}  // namespace

Subject begin_look(int channel) {
  prctl(PR_SET_NAME, "epitaph-look");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Job unused;
  Subject subject;
  if (!receive_job(channel, unused, subject)) _exit(0);
  // Its lock would keep the next handler from the record, if the daemon has just been killed.
  subject.descriptors[handoff::kLifeline].reset();
  return subject;
}

void run_look(int channel, LookOrder order) {
  const Subject subject = begin_look(channel);
  Look look(subject, order);
  if (order.after_kill) {
    hold_at_kill(subject.identity.pid, subject.descriptor(handoff::kPidfd), [&] {
      end_after(kLongestHold);
      look.read(Deadline::after(kReadingTimeAfterKill));
    });
    end_after(kLongestLook);
  } else {
    end_after(kLongestLook);
    look.read(Deadline::after(kReadingTime));
  }
  const UniqueFd result = look.result();
  const int file = result.get();
  const clock_t cpu_time = clock();
  send_packet(channel, {reinterpret_cast<const char*>(&cpu_time), sizeof cpu_time},
              {&file, result ? 1U : 0U});
  _exit(0);
}

}  // namespace epitaph
