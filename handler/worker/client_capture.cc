#include "handler/worker/client_capture.h"

#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/facts.h"
#include "handler/region/contents.h"
#include "handler/watch/history.h"
#include "handler/watch/stuck_thread.h"
#include "handler/worker/checkpoint.h"
#include "handler/worker/exit_record.h"
#include "handler/worker/fallback_walk.h"
#include "handler/worker/subject_process.h"
#include "schema/fields/heap_error.h"
#include "schema/fields/missing.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// For a thread in an uninterruptible wait, which may never stop.
constexpr auto kStopTime = 1s;
constexpr auto kNamingTime = 20s;
constexpr char kUnreadable[] = "the process has ended, or its memory cannot be read";

bool is_out_of_memory(const v1::Report& report) {
  return report.kind() == v1::Report::JAVA_OOM || report.kind() == v1::Report::NATIVE_OOM;
}

bool wants_memory(const Job& job) {
  return job.is_for(Inquiry::Purpose::kHang) &&
         job.event.inquiry->proof.kind == HangProof::Kind::kCollecting;
}

v1::Report::Kind kind_of(Death death) {
  switch (death) {
    case Death::kSignal:
      return v1::Report::SIGNAL;
    case Death::kKilled:
      return v1::Report::KILLED;
    case Death::kOomKilled:
      return v1::Report::OOM_KILLED;
    case Death::kExit:
      return v1::Report::EXIT;
    default:
      return v1::Report::VANISHED;
  }
}

const char* why_no_stacks(Death death) {
  switch (death) {
    case Death::kSignal:
      return "the process died without running Epitaph's signal handler";
    case Death::kKilled:
      return "SIGKILL cannot be caught";
    case Death::kOomKilled:
      return "the out-of-memory killer's SIGKILL cannot be caught";
    case Death::kExit:
      return "the process had ended when its status became known";
    default:
      return "the process ended abruptly, and the handler cannot see how";
  }
}

void name_signal(v1::Signal& signal) {
  signal.set_name(signal_name(signal.number()));
  signal.set_code_name(signal_code_name(signal.number(), signal.code()));
}

std::optional<SignalInfo> signal_of(const ClientRequest& request) {
  if (!request.has_signal()) return std::nullopt;
  const handoff::Fault& fault = request.raw.fault;
  return SignalInfo{fault.signal,     fault.code,       Address(fault.address),
                    fault.sender_pid, fault.sender_uid, Address(fault.foreign_handler)};
}

// Where ptrace was refused, has the client stop its other threads by itself.
void park_threads(LiveProcess& process, SharedRegion& region, std::vector<WaitingThread> waiting) {
  std::vector<pid_t> running;
  for (const Thread& thread : process.threads()) {
    if (thread.tid != waiting.front().tid) running.push_back(thread.tid);
  }
  for (const ThreadRegisters& parked : region.park_threads(running, process.memory())) {
    waiting.push_back({parked.tid, parked.registers});
  }
  process.stop(waiting, Deadline::after(kStopTime));
}

// The client began to wait before the job was queued. The rest of its patience is for the
// callbacks, or for another worker.
Deadline walk_deadline(const Job& job) {
  const auto waited = std::chrono::system_clock::now().time_since_epoch() - job.time_us * 1us;
  const auto patience = job.patience() - waited;
  return Deadline::after(std::max<Deadline::Clock::duration>(patience / 2, 0ms));
}

}  // namespace

ClientCapture::ClientCapture(const Job& job, const Subject& subject, SharedRegion& region,
                             std::unique_ptr<Tracer> tracer, v1::Report& report)
    : job_(job), subject_(subject), region_(region), report_(report) {
  if (job.event.ends_story && read_checkpoint(job.checkpoint.get(), report)) {
    end_story();
    return;
  }
  if (job.method == Job::Method::kCheckpoint && read_checkpoint(job.checkpoint.get(), report)) {
    add_missing(report, "names of native frames", job.earlier_failure);
    return;
  }
  start_report(job.id, report);
  report.set_time_us(job.time_us);
  report.set_source(v1::Report::LIVE);
  report.set_stop_time_us(job.event.stop_time_us);
  if (const auto& request = job.event.request) {
    add_cause(*request, report);
    const Result<> captured =
        job.traces() ? capture_process(*request, std::move(tracer)) : Error{job.earlier_failure};
    if (!captured) describe_request(*request, captured.error().message);
  } else if (job.event.inquiry) {
    const Result<> captured =
        job.traces() ? capture_unasked(std::move(tracer)) : Error{job.earlier_failure};
    if (!captured) {
      add_missing(report, "stacks", captured.error().message);
      add_remembered_facts();
    }
  } else {
    describe_death();
  }
  if (job.event.inquiry) describe_inquiry(*job.event.inquiry);
  add_state(region, capture_ ? &process_->memory() : nullptr, report);
  for (v1::Signal& signal : *report.mutable_later_signals()) name_signal(signal);
}

Result<> ClientCapture::open_process(Address environment, std::unique_ptr<Tracer> tracer) {
  ProcessAccess access = access_to(subject_);
  access.environment = environment;
  auto opened = LiveProcess::open(access, std::move(tracer));
  if (!opened) return opened.error();
  process_ = *std::move(opened);
  return {};
}

// Once main has returned, or its exception has ended a JVM, the stacks tell nothing.
bool ClientCapture::wants_no_threads() const {
  return job_.is_about(handoff::Cause::kExit) &&
         (job_.event.request->raw.context.known == 0 || !region_.exception_text().empty());
}

Result<> ClientCapture::capture_unasked(std::unique_ptr<Tracer> tracer) {
  if (auto opened = open_process({}, std::move(tracer)); !opened) return opened;
  using Threads = CaptureOptions::Threads;
  const bool stops = job_.event.inquiry && job_.event.inquiry->may_trace;
  if (stops) {
    process_->stop({}, Deadline::after(kStopTime));
  } else {
    process_->list_running_threads();
  }
  if (!is_image_of(*process_, subject_)) return Error{kUnreadable};
  capture_.emplace(*process_, std::nullopt, walk_deadline(job_), report_,
                   CaptureOptions{.memory = wants_memory(job_),
                                  .heap = wants_memory(job_),
                                  .threads = wants_no_threads() ? Threads::kLeftOut
                                             : stops            ? Threads::kStopped
                                                                : Threads::kRunning});
  return {};
}

Result<> ClientCapture::capture_process(const ClientRequest& request,
                                        std::unique_ptr<Tracer> tracer) {
  if (wants_no_threads()) return capture_unasked(std::move(tracer));
  if (auto opened = open_process(Address(request.raw.environment), std::move(tracer)); !opened) {
    return opened;
  }
  // libunwind-ptrace reads only the threads that are traced.
  const bool by_libunwind = job_.method == Job::Method::kLibunwind;
  std::vector<WaitingThread> waiting;
  if (!by_libunwind) waiting.push_back({request.tid(), request.registers, request.interrupted()});
  process_->stop(waiting, Deadline::after(kStopTime));
  if (!is_image_of(*process_, subject_)) return Error{kUnreadable};
  Fault fault{.tid = request.tid(), .signal = signal_of(request)};
  if (request.raw.cause == handoff::Cause::kOomError && !by_libunwind) {
    fault.announces = report_.message();
  }
  CaptureOptions options = {.memory = is_out_of_memory(report_) || wants_memory(job_),
                            .heap = is_heap_error(report_) || wants_memory(job_)};
  if (by_libunwind) {
    if (!process_->refusal().empty()) return Error{job_.earlier_failure};
    fault.registers = request.registers;
    fault.interrupted = request.interrupted();
    options.walker = std::bind_front(walk_with_libunwind, std::ref(*process_));
    add_missing(report_, "Java frames, and native ones that libunwind-ptrace cannot find",
                job_.earlier_failure);
  } else if (!process_->refusal().empty()) {
    park_threads(*process_, region_, std::move(waiting));
  }
  // The thread that has answered the doorbell is just any thread.
  capture_.emplace(*process_, job_.event.inquiry ? std::nullopt : std::optional(fault),
                   walk_deadline(job_), report_, std::move(options));
  return {};
}

void ClientCapture::describe_request(const ClientRequest& request, const std::string& problem) {
  add_missing(report_, "stacks", problem);
  if (job_.event.inquiry || wants_no_threads()) return add_remembered_facts();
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
  add_remembered_facts();
}

void ClientCapture::describe_inquiry(const Inquiry& inquiry) {
  const bool is_hang = inquiry.purpose == Inquiry::Purpose::kHang;
  report_.set_kind(is_hang ? v1::Report::HANG : v1::Report::SNAPSHOT);
  if (!is_hang) return;
  v1::Hang& hang = *report_.mutable_hang();
  hang.set_kind(static_cast<v1::Hang::Kind>(inquiry.proof.kind));
  hang.set_duration_us(inquiry.proof.duration.count());
  hang.set_collecting_us(inquiry.proof.collecting.count());
  hang.set_full_collections(inquiry.proof.full_collections);
  if (hang.kind() == v1::Hang::SAFEPOINT) mark_safepoint_holder(report_);
}

void ClientCapture::end_story() {
  const Job::Event& event = job_.event;
  if (event.exit_code) report_.mutable_process()->set_exit_code(*event.exit_code);
  if (!report_.has_hang()) {
    report_.set_id(job_.id);
    return report_.set_kind(v1::Report::EXIT);
  }
  add_death_signal();
  report_.set_stop_time_us(event.stop_time_us);
  report_.mutable_hang()->set_end(kind_of(event.death));
  report_.mutable_hang()->set_end_time_us(job_.time_us);
}

void ClientCapture::add_death_signal() {
  if (job_.event.death_signal == 0) return;
  report_.mutable_signal()->set_number(job_.event.death_signal);
  report_.mutable_signal()->set_name(signal_name(job_.event.death_signal));
}

void ClientCapture::describe_death() {
  const Job::Event& event = job_.event;
  report_.set_kind(kind_of(event.death));
  add_death_signal();
  if (event.exit_code) report_.mutable_process()->set_exit_code(*event.exit_code);
  add_remembered_facts();
  if (report_.threads().empty()) add_missing(report_, "stacks", why_no_stacks(event.death));
}

void ClientCapture::add_remembered_facts() {
  add_host(report_);
  add_process(subject_.facts, report_);
  add_memory(job_.event.memory, report_);
  recall();
}

void ClientCapture::recall() {
  v1::Report recollection;
  if (job_.recollection) read_checkpoint(job_.recollection.get(), recollection);
  add_recollection(recollection, report_);
}

void ClientCapture::detach() {
  const uint64_t pause_us = process_ ? process_->release() : 0;
  if (capture_) report_.set_pause_us(pause_us);
}

bool ClientCapture::finish() {
  if (!capture_ && report_.kind() == v1::Report::EXIT && !job_.checkpoint) {
    add_exit_reason(region_, report_);
  }
  if (!capture_) return false;
  capture_->finish();
  if (report_.process().pid() == 0) report_.mutable_process()->set_pid(subject_.facts.pid);
  if (is_out_of_memory(report_) || wants_memory(job_)) recall();
  if (report_.kind() == v1::Report::EXIT) add_exit_reason(region_, report_);
  return true;
}

void ClientCapture::run_callbacks() {
  const ClientRequest& request = *job_.event.request;
  const pid_t pid = subject_.identity.pid;
  const bool same_namespace = pid == subject_.facts.pid;
  // An earlier worker may have run them.
  const bool due =
      !job_.client_has_left && (capture_ || region_.turn() == handoff::Turn::kAccepted);
  const bool stuck = due && !region_.run_callbacks(pid, same_namespace ? request.tid() : 0);
  add_blobs(region_, report_);
  if (stuck && !request.runs_on() && pid != 0) {
    syscall(SYS_pidfd_send_signal, subject_.descriptor(handoff::kPidfd), SIGKILL, nullptr, 0);
  }
}

void ClientCapture::name_frames() {
  if (capture_) symbolize(report_, capture_->symbols(Deadline::after(kNamingTime)));
}

}  // namespace epitaph
