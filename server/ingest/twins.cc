#include "server/ingest/twins.h"

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "schema/render/names.h"
#include "server/grouping/signature.h"

namespace epitaph {
namespace {

// HotSpot reads the clock only after the capture, and prints whole seconds.
constexpr int64_t kMostApartUs = 30 * kSecondUs;

std::optional<ReportRecord> find_capture(Snapshot& snapshot, const v1::Report& log) {
  const uint32_t mark = process_mark(log);
  const int64_t since = log.time_us() - kMostApartUs;
  const int64_t until = log.time_us() + kMostApartUs;
  for (const Segment& segment : snapshot.segments()) {
    if (mark == 0 || segment.last_us < since || segment.first_us > until) continue;
    const auto marks = snapshot.column(segment, Field::kCapturedProcess);
    for (uint32_t row = 0; row < kSegmentRows; ++row) {
      if (marks[row] != mark) continue;
      auto record = snapshot.report(segment.sequence(row));
      if (record && record->time_us >= since && record->time_us <= until &&
          std::cmp_equal(record->code(Field::kPid), log.process().pid())) {
        return record;
      }
    }
  }
  return std::nullopt;
}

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

void adopt_twin(Snapshot& snapshot, v1::Report& log) {
  const auto record = find_capture(snapshot, log);
  if (!record) return;
  // That is enough for a capture that has expired.
  log.set_id(record->id);
  auto capture = decode_report_file(snapshot.body(record->sequence).value_or(""));
  if (!capture) return;
  for (const v1::Attachment& attachment : log.attachments()) {
    if (std::ranges::count(capture->attachments(), attachment.name(), &v1::Attachment::name) == 0) {
      *capture->add_attachments() = attachment;
    }
  }
  log = std::move(*capture);
}

}  // namespace epitaph
