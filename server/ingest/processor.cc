#include "server/ingest/processor.h"

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "server/ingest/facts.h"

namespace epitaph {

Completeness completeness_of(const v1::Report& report) {
  size_t attached = 0;
  for (const v1::Attachment& attachment : report.attachments())
    attached += attachment.data().size();
  size_t in_blobs = 0;
  for (const v1::Blob& blob : report.blobs()) in_blobs += blob.data().size();
  return {report.attachments_size(),
          attached,
          report.process().has_exit_code() || report.hang().end_time_us() != 0,
          report.suppressed(),
          report.threads_size(),
          in_blobs};
}

ProcessedReport Processor::process(v1::Report& report) const {
  std::set<std::string> builds = files_.symbolize(report);
  ProcessedReport processed{facts_of(report), signature_of(report, *rules_),
                            completeness_of(report), std::move(builds)};
  if (!processed.symbolized_builds.empty()) processed.body = encode_report_file(report);
  return processed;
}

std::shared_ptr<const Processor> Processors::last_made() {
  const std::lock_guard lock(mutex_);
  return recent_;
}

std::shared_ptr<const Processor> Processors::of(Reader& reader) {
  const int64_t generation = reader.generation();
  if (auto last = last_made(); last && last->generation() == generation) return last;
  auto rules = Rules::parse(reader.custom_rules());
  if (!rules) {
    reader.fail(rules.error());
    rules = Rules::parse("");
  }
  auto processor = std::make_shared<const Processor>(store_, reader, generation, std::move(*rules));
  const std::lock_guard lock(mutex_);
  if (!reader.failed()) recent_ = processor;
  return processor;
}

Result<std::shared_ptr<const Processor>> Processors::recent() {
  std::shared_ptr<const Processor> processor = last_made();
  if (processor) return processor;
  const auto read = store_.read([&](Reader& reader) { processor = of(reader); });
  if (!read) return read.error();
  return processor;
}

}  // namespace epitaph
