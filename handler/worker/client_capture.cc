#include "handler/worker/client_capture.h"

#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/facts.h"
#include "handler/region/contents.h"
#include "handler/watch/history.h"
#include "handler/worker/checkpoint.h"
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

bool is_out_of_memory(const v1::Report& report) {
  return report.kind() == v1::Report::JAVA_OOM || report.kind() == v1::Report::NATIVE_OOM;
}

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
  const auto patience = job.event.request->raw.timeout_ms * 1ms - waited;
  return Deadline::after(std::max<Deadline::Clock::duration>(patience / 2, 0ms));
}

}  // namespace

ClientCapture::ClientCapture(const Job& job, const Subject& subject, SharedRegion& region,
                             std::unique_ptr<Tracer> tracer, v1::Report& report)
    : job_(job), subject_(subject), region_(region), report_(report) {
  if (job.method == Job::Method::kCheckpoint && read_checkpoint(job.checkpoint.get(), report)) {
    add_missing(report, "names of native frames", job.earlier_failure);
    return;
  }
  start_report(job.id, report);
  report.set_time_us(job.time_us);
  report.set_source(v1::Report::LIVE);
  if (const auto& request = job.event.request) {
    add_cause(*request, report);
    const Result<> captured =
        job.traces() ? capture_process(*request, std::move(tracer)) : Error{job.earlier_failure};
    if (!captured) describe_request(*request, captured.error().message);
  } else {
    describe_death();
  }
  add_state(region, capture_ ? &process_->memory() : nullptr, report);
  for (v1::Signal& signal : *report.mutable_later_signals()) name_signal(signal);
}

Result<> ClientCapture::capture_process(const ClientRequest& request,
                                        std::unique_ptr<Tracer> tracer) {
  ProcessAccess access = access_to(subject_);
  access.environment = Address(request.raw.environment);
  auto opened = LiveProcess::open(access, std::move(tracer));
  if (!opened) return opened.error();
  process_ = *std::move(opened);
  // libunwind-ptrace reads only the threads that are traced.
  const bool by_libunwind = job_.method == Job::Method::kLibunwind;
  std::vector<WaitingThread> waiting;
  if (!by_libunwind) waiting.push_back({request.tid(), request.registers, request.interrupted()});
  process_->stop(waiting, Deadline::after(kStopTime));
  if (!is_image_of(*process_, subject_)) {
    return failure("the process has ended, or its memory cannot be read");
  }
  Fault fault{.tid = request.tid(), .signal = signal_of(request)};
  if (request.raw.cause == handoff::Cause::kOomError && !by_libunwind) {
    fault.announces = report_.message();
  }
  CaptureOptions options = {.memory = is_out_of_memory(report_), .heap = is_heap_error(report_)};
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
  capture_.emplace(*process_, fault, walk_deadline(job_), report_, std::move(options));
  return {};
}

void ClientCapture::describe_request(const ClientRequest& request,
                                     const std::string& why_no_stacks) {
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
  add_missing(report_, "stacks", why_no_stacks);
  add_remembered_facts();
}

void ClientCapture::describe_death() {
  const Job::Event& event = job_.event;
  if (event.death_signal != 0) {
    report_.mutable_signal()->set_number(event.death_signal);
    report_.mutable_signal()->set_name(signal_name(event.death_signal));
  }
  const auto say = [&](v1::Report::Kind kind, const char* why) {
    report_.set_kind(kind);
    add_remembered_facts();
    if (report_.threads().empty()) add_missing(report_, "stacks", why);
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
  if (!capture_) return false;
  capture_->finish();
  if (report_.process().pid() == 0) report_.mutable_process()->set_pid(subject_.facts.pid);
  if (is_out_of_memory(report_)) recall();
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
