#include "handler/worker/worker.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>

#include "epitaph/v1/report.pb.h"
#include "handler/live/tracer.h"
#include "handler/process/alarm.h"
#include "handler/process/log.h"
#include "handler/process/packet.h"
#include "handler/process/uploader.h"
#include "handler/region/contents.h"
#include "handler/spool/filing.h"
#include "handler/spool/quota.h"
#include "handler/spool/report_file.h"
#include "handler/spool/trim.h"
#include "handler/worker/checkpoint.h"
#include "handler/worker/client_capture.h"
#include "handler/worker/giving_way.h"
#include "handler/worker/job.h"
#include "handler/worker/labels.h"
#include "handler/worker/memory_reaper.h"
#include "handler/worker/oom_error.h"
#include "handler/worker/rehearsal.h"
#include "schema/redact/redact.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// Only a regular file, since a read of anything else might never return.
void attach_error_file(const Epilogue& epilogue, Redactor& redactor, v1::Report& report) {
  const int file = epilogue.error_file.get();
  struct stat status;
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return;
  std::string log(std::min<size_t>(status.st_size, kMaxReportBytes), '\0');
  log.resize(std::max<ssize_t>(pread(file, log.data(), log.size(), 0), 0));
  if (log.empty()) return;
  name_flight_recording(log, report);
  v1::Attachment& attachment = *report.add_attachments();
  attachment.set_name("hs_err");
  attachment.set_data(redactor.redact_hs_err(log));
  attachment.set_truncated(!epilogue.farewell || static_cast<off_t>(log.size()) < status.st_size);
}

class Worker {
 public:
  Worker(int channel, const HandlerSettings& settings, const Job& job, const Subject& subject,
         SharedRegion& region)
      : channel_(channel),
        settings_(settings),
        job_(job),
        subject_(subject),
        region_(region),
        release_(job.release()) {}

  void work(std::unique_ptr<Tracer> tracer) {
    capture(std::move(tracer));
    if (!is_worth_filing()) {
      advance(Release::Event::kFiled);
      advance(Release::Event::kUploadTried);
      send_outcome(channel_,
                   {.report = job_.is_kept_unfiled() ? write_checkpoint(report_) : UniqueFd()});
      return;
    }
    name_flight_recording("", report_);
    redactor_.redact(report_);
    add_labels(subject_, settings_, report_);
    trim_report(report_);
    giving_way_.reset();
    const auto spool = Spool::open(settings_.directory);
    const Result<Filed> filed = spool ? file(*spool) : spool.error();
    if (!filed) rescue(filed.error());
    advance(Release::Event::kFiled);
    send_outcome(
        channel_,
        {.is_filed = static_cast<bool>(filed),
         .loop = filed ? filed->loop : "",
         .report = job_.is_for(Inquiry::Purpose::kHang) ? write_checkpoint(report_) : UniqueFd()});
    if (filed && settings_.announce && !ends_hang()) {
      log_line(fmt::format("{}: report {}", report_.service(), report_.id()));
    }

    if (job_.has_epilogue() && add_epilogue()) {
      const Result<> amended =
          filed ? amend_report(*spool, settings_.spool, *filed, report_) : filed.error();
      if (!amended && (filed || settings_.spool.outbound)) rescue(amended.error());
    }
    if (job_.event.hold && filed && settings_.spool.outbound) upload_spool();
    advance(Release::Event::kUploadTried);
    const Result<> kept = spool ? enforce_quota(*spool, settings_.spool) : Result<>();
    if (!kept) log_line(kept.error().message);
    if (reaper_.joinable()) reaper_.join();
  }

 private:
  void capture(std::unique_ptr<Tracer> tracer) {
    // A worker finishes its job even if the daemon is killed, so it has a deadline of its own.
    if (job_.event.request || job_.event.inquiry) end_after(job_.patience() + 2s);
    ClientCapture capture(job_, subject_, region_, std::move(tracer), report_);
    // A callback may want a lock that another thread holds, so it runs after the detach. Without
    // any, the release comes first: threads that are killed while stopped need not be woken.
    const bool has_callbacks = job_.event.request && job_.event.request->raw.has_callbacks != 0;
    if (job_.event.request && !has_callbacks) advance(Release::Event::kCaptured);
    capture.detach();
    give_way();
    const UniqueFd checkpoint = capture.finish() ? write_checkpoint(report_) : UniqueFd();
    send_captured(channel_, checkpoint);
    if (has_callbacks) {
      capture.run_callbacks();
      advance(Release::Event::kCaptured);
    }
    end_after(0ms);
    give_way();
    capture.name_frames();
  }

  void give_way() {
    if (dying_ && !giving_way_) giving_way_.emplace(subject_.descriptor(handoff::kPidfd));
  }

  bool is_worth_filing() {
    if (job_.is_kept_unfiled()) return false;
    // Without the story, an ordinary end is nothing to tell.
    if (job_.event.ends_story && !ends_hang() && job_.event.death == Death::kExit &&
        !report_.has_signal()) {
      return false;
    }
    if (!job_.is_about(handoff::Cause::kOomError) || !report_.message().empty()) return true;
    return name_constructed_oom(report_) && region_.claim_constructed_oom();
  }

  bool ends_hang() const { return report_.hang().end_time_us() != 0; }

  void advance(Release::Event event) {
    if (!job_.event.request) return;
    const Release::Action action = release_.on(event);
    // A client that has left may be waiting again, for another job.
    if (job_.client_has_left && event == Release::Event::kCaptured) return;
    if (action == Release::Action::kLetRun) region_.release();
    if (action != Release::Action::kLetDie) return;
    dying_ = true;
    reaper_ = release_to_die(region_, subject_, report_.memory().resident_bytes());
  }

  Result<Filed> file(const Spool& spool) {
    if (ends_hang()) {
      const Filed earlier = {job_.loop};
      const Result<> amended = amend_report(spool, settings_.spool, earlier, report_);
      return amended ? Result<Filed>(earlier) : amended.error();
    }
    // The worker before this one may have died just after filing.
    if (!job_.earlier_failure.empty()) {
      const std::string name = report_file_name(job_.id, settings_.spool.outbound);
      if (auto earlier = read_report_file(name, spool.directory())) {
        report_ = std::move(*earlier);
        return Filed{};
      }
    }
    return file_report(spool, settings_.spool, report_);
  }

  void rescue(const Error& error) {
    const bool sent = settings_.spool.outbound && upload_report_file(encode_report_file(report_));
    const char* loss = report_.attachments().empty() ? "is lost" : "has lost its hs_err";
    log_line(fmt::format("{}; report {} of {} {}", error.message, report_.id(), report_.service(),
                         sent ? "went straight to the server" : loss));
  }

  // Waits for HotSpot's error reporter. Returns whether the report has gained anything.
  bool add_epilogue() {
    Epilogue epilogue;
    if (!receive_epilogue(channel_, epilogue)) return false;
    if (epilogue.farewell) advance(Release::Event::kFarewell);
    attach_error_file(epilogue, redactor_, report_);
    if (const auto code = exit_code(region_)) report_.mutable_process()->set_exit_code(*code);
    trim_report(report_);
    return !report_.attachments().empty() || report_.process().has_exit_code();
  }

  int channel_;
  const HandlerSettings& settings_;
  const Job& job_;
  const Subject& subject_;
  SharedRegion& region_;
  Release release_;
  Redactor redactor_;
  v1::Report report_;
  bool dying_ = false;
  std::optional<GivingWay> giving_way_;
  std::jthread reaper_;
};

}  // namespace

void run_worker(int channel, const HandlerSettings& settings, bool rehearse) {
  prctl(PR_SET_NAME, "epitaph-worker");
  auto tracer = std::make_unique<Tracer>();
  if (rehearse) {
    rehearse_capture();
    tracer->prepare();
  }
  Job job;
  Subject subject;
  if (!receive_job(channel, job, subject)) _exit(0);
  const int shared = subject.descriptor(handoff::kRegion);
  auto region = job.event.request || (job.event.death == Death::kExit && shared >= 0)
                    ? SharedRegion::open(shared)
                    : SharedRegion::blank();
  if (!region) _exit(1);
  region->open_state(subject.descriptor(handoff::kState));
  Worker worker(channel, settings, job, subject, *region);
  worker.work(std::move(tracer));
  _exit(0);
}

}  // namespace epitaph
