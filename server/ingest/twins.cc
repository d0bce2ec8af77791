#include "server/ingest/twins.h"

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "schema/render/names.h"
#include "server/grouping/signature.h"

namespace epitaph {
namespace {

// HotSpot reads the clock only after the capture, and prints whole seconds.
constexpr int64_t kMostApartUs = 30 * kSecondUs;
constexpr size_t kMostCandidates = 100;

}  // namespace

uint32_t process_mark(const v1::Report& report) {
  const v1::Thread* thread = crashed_thread(report);
  const auto jvm = std::ranges::find_if(report.modules(), [](const v1::Module& module) {
    return module.path().ends_with("/libjvm.so");
  });
  if (!thread || jvm == report.modules().end() || report.kind() == v1::Report::SNAPSHOT) return 0;
  return stable_hash(
      fmt::format("{} {} {}", report.process().pid(), thread->tid(), jvm->load_bias()));
}

void adopt_twin(Reader& reader, v1::Report& log) {
  const uint32_t mark = process_mark(log);
  if (mark == 0) return;
  const Filter same_process = Filter::process_mark(mark) && Filter::pid(log.process().pid());
  for (const ReportRecord& record :
       reader.reports(same_process, Reader::Order::kNewest, kMostCandidates)) {
    auto capture = decode_report_file(reader.body(record.number).value_or(""));
    // The body has the host's own time, even if that was wrong.
    const int64_t time_us = capture ? capture->time_us() : record.time_us;
    if (std::abs(time_us - log.time_us()) > kMostApartUs) continue;
    // That is enough for a capture that has expired.
    log.set_id(record.id);
    if (!capture) return;
    for (const v1::Attachment& attachment : log.attachments()) {
      if (std::ranges::count(capture->attachments(), attachment.name(), &v1::Attachment::name) ==
          0) {
        *capture->add_attachments() = attachment;
      }
    }
    log = std::move(*capture);
    return;
  }
}

}  // namespace epitaph
