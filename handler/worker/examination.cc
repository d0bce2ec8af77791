#include "handler/worker/examination.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/capture.h"
#include "handler/capture/facts.h"
#include "handler/live/live_process.h"
#include "handler/process/footprint.h"
#include "handler/region/contents.h"
#include "schema/redact/redact.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// For a thread in an uninterruptible wait, which may never stop.
constexpr auto kStopTime = 1s;
constexpr auto kNamingTime = 20s;
constexpr size_t kNamingBytes = 768 << 10;  // what a small program's DWARF takes

void name_signal(v1::Signal& signal) {
  signal.set_name(signal_name(signal.number()));
  signal.set_code_name(signal_code_name(signal.number(), signal.code()));
}

std::optional<SignalInfo> signal_of(const ClientRequest& request) {
  if (!request.interrupted()) return std::nullopt;
  const handoff::Fault& fault = request.raw.fault;
  return SignalInfo{fault.signal, fault.code, Address(fault.address), fault.sender_pid,
                    fault.sender_uid};
}

// `state` was taken from the region before the report had its threads.
void merge_state(v1::Report& state, Redactor& redactor, v1::Report& report) {
  if (state.ByteSizeLong() == 0) return;
  std::map<int32_t, v1::Thread*> threads;
  for (v1::Thread& thread : *report.mutable_threads()) threads[thread.tid()] = &thread;
  for (const v1::Thread& annotated : state.threads()) {
    v1::Thread* thread = threads[annotated.tid()];
    (thread != nullptr ? thread : report.add_threads())->MergeFrom(annotated);
  }
  state.clear_threads();
  for (v1::Signal& signal : *state.mutable_later_signals()) name_signal(signal);
  report.MergeFrom(state);
  redactor.redact(report);
}

// Only the client's image maps its region. So this fails for a program that it has since started,
// perhaps with more privileges, and for another's /proc directory that it passed off as its own.
bool maps_region(LiveProcess& process, const Subject& subject) {
  struct stat region;
  return fstat(subject.descriptor(handoff::kRegion), &region) == 0 &&
         std::ranges::any_of(process.mappings(), [&](const Mapping& mapping) {
           return mapping.inode == region.st_ino && mapping.device == region.st_dev;
         });
}

Result<std::unique_ptr<LiveProcess>> stop_client(const ClientRequest& request,
                                                 const Subject& subject, SharedRegion& region,
                                                 std::unique_ptr<Tracer> tracer) {
  auto opened = LiveProcess::open({.pid = subject.identity.in_proc ? subject.identity.pid : 0,
                                   .pidfd = subject.descriptor(handoff::kPidfd),
                                   .memory_fd = subject.descriptor(handoff::kMemory),
                                   .maps_fd = subject.descriptor(handoff::kMaps),
                                   .proc_fd = subject.descriptor(handoff::kProc),
                                   .root_fd = subject.descriptor(handoff::kRoot),
                                   .environment = Address(request.raw.environment),
                                   .uid = subject.identity.uid,
                                   .gid = subject.identity.gid},
                                  std::move(tracer));
  if (!opened) return opened;
  LiveProcess& process = **opened;
  std::vector<WaitingThread> waiting = {{request.tid(), request.registers, request.interrupted()}};
  process.stop(waiting, Deadline::after(kStopTime));
  if (!maps_region(process, subject)) {
    return failure("the process has ended, or its memory cannot be read");
  }
  if (process.refusal().empty()) return opened;

  std::vector<pid_t> running;
  for (const Thread& thread : process.threads()) {
    if (thread.tid != request.tid()) running.push_back(thread.tid);
  }
  for (const ThreadRegisters& parked : region.park_threads(running, process.memory())) {
    waiting.push_back({parked.tid, parked.registers});
  }
  process.stop(waiting, Deadline::after(kStopTime));
  return opened;
}

class Examination {
 public:
  Examination(const Job& job, const Subject& subject, SharedRegion& region, Redactor& redactor,
              const ExaminationHooks& hooks, v1::Report& report)
      : job_(job),
        subject_(subject),
        region_(region),
        redactor_(redactor),
        hooks_(hooks),
        report_(report) {}

  void of_request(const ClientRequest& request, std::unique_ptr<Tracer> tracer) {
    add_cause(request, report_);
    if (!job_.earlier_failure.empty()) return without_process(request, job_.earlier_failure);
    const auto process = stop_client(request, subject_, region_, std::move(tracer));
    if (!process) return without_process(request, process.error().message);
    with_process(request, **process);
  }

  void of_death() {
    const Job::Event& event = job_.event;
    if (event.death_signal != 0) {
      report_.mutable_signal()->set_number(event.death_signal);
      report_.mutable_signal()->set_name(signal_name(event.death_signal));
    }
    const auto say = [&](v1::Report::Kind kind, const char* why) {
      report_.set_kind(kind);
      add_lack({"stacks", why}, report_);
    };
    switch (event.death) {
      case Death::kSignal:
        say(v1::Report::SIGNAL, "the process died without running Epitaph's signal handler");
        break;
      case Death::kKilled:
        say(v1::Report::KILLED, "SIGKILL cannot be caught");
        break;
      case Death::kOomKilled:
        say(v1::Report::OOM_KILLED, "the out-of-memory killer's SIGKILL cannot be caught");
        break;
      default:
        say(v1::Report::VANISHED, "the process ended abruptly, and the handler cannot see how");
    }
    add_state(region_, nullptr, state_);
    add_remembered_facts();
  }

 private:
  void with_process(const ClientRequest& request, LiveProcess& process) {
    // The client began to wait before the job was queued, and the callbacks need time too.
    const auto waited = std::chrono::system_clock::now().time_since_epoch() - job_.time_us * 1us;
    const auto patience =
        std::max<Deadline::Clock::duration>(request.raw.timeout_ms * 1ms - waited, 0ms);
    Capture capture(process, report_, redactor_);
    capture.describe(Fault{.tid = request.tid(), .signal = signal_of(request)});
    capture.unwind(Deadline::after(patience * 3 / 4));
    add_state(region_, &process.memory(), state_);
    if (request.raw.has_callbacks != 0) {
      // A callback may want a lock that another thread holds.
      report_.set_pause_us(process.release());
      run_callbacks(request);
      hooks_.done_with_client(report_.memory().resident_bytes());
    } else {
      hooks_.done_with_client(report_.memory().resident_bytes());
      report_.set_pause_us(process.release());
    }
    hooks_.untraced();
    warm_heap(kNamingBytes);
    capture.finish(Deadline::after(kNamingTime));
    if (report_.process().pid() == 0) report_.mutable_process()->set_pid(subject_.facts.pid);
    merge_state(state_, redactor_, report_);
  }

  void without_process(const ClientRequest& request, const std::string& why) {
    hooks_.untraced();
    add_state(region_, nullptr, state_);
    if (request.raw.has_callbacks != 0 && region_.turn() == handoff::Turn::kAccepted) {
      run_callbacks(request);
    } else if (request.raw.has_callbacks != 0) {
      add_blobs(region_, state_);
    }
    hooks_.done_with_client(0);

    if (report_.has_signal()) name_signal(*report_.mutable_signal());
    v1::Thread& thread = *report_.add_threads();
    thread.set_tid(request.tid());
    thread.set_crashed(true);
    thread.set_stack(0);
    add_registers(request.registers, thread);
    v1::Frame& frame = *report_.add_frames();
    frame.set_kind(v1::Frame::NATIVE);
    frame.set_address(request.registers.pc().value());
    frame.set_found_by(v1::Frame::CONTEXT);
    frame.set_interrupted(request.interrupted());
    v1::Stack& stack = *report_.add_stacks();
    stack.add_frames(0);
    stack.set_end(v1::Stack::UNREADABLE_MEMORY);
    add_lack({"stacks", why}, report_);
    add_remembered_facts();
  }

  void run_callbacks(const ClientRequest& request) {
    const pid_t pid = subject_.identity.pid;
    const bool same_namespace = pid == subject_.facts.pid;
    const bool returned = region_.run_callbacks(pid, same_namespace ? request.tid() : 0);
    add_blobs(region_, state_);
    if (!returned && !request.snapshot() && pid != 0) {
      syscall(SYS_pidfd_send_signal, subject_.descriptor(handoff::kPidfd), SIGKILL, nullptr, 0);
    }
  }

  void add_remembered_facts() {
    add_host(report_);
    add_process(subject_.facts, report_);
    add_memory(job_.event.memory, report_);
    redactor_.redact(report_);
    merge_state(state_, redactor_, report_);
  }

  const Job& job_;
  const Subject& subject_;
  SharedRegion& region_;
  Redactor& redactor_;
  const ExaminationHooks& hooks_;
  v1::Report& report_;
  v1::Report state_;
};

}  // namespace

void examine(const Job& job, const Subject& subject, SharedRegion& region,
             std::unique_ptr<Tracer> tracer, Redactor& redactor, const ExaminationHooks& hooks,
             v1::Report& report) {
  start_report(job.id, report);
  report.set_time_us(job.time_us);
  report.set_source(v1::Report::LIVE);
  Examination examination(job, subject, region, redactor, hooks, report);
  if (job.event.request) {
    examination.of_request(*job.event.request, std::move(tracer));
  } else {
    examination.of_death();
  }
}

}  // namespace epitaph
