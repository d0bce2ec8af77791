#include "handler/worker/labels.h"

#include "epitaph/v1/report.pb.h"
#include "handler/worker/service_name.h"
#include "schema/text/text.h"

namespace epitaph {

void add_labels(const Subject& subject, const HandlerSettings& settings, v1::Report& report) {
  std::string service = subject.service.empty() ? settings.service : subject.service;
  if (service.empty()) {
    // The daemon may have found no live thread, or had no time to look.
    const bool known = !subject.facts.executable.empty() || !subject.facts.arguments.empty();
    service = default_service(
        known ? subject.facts : ProcessFacts{.executable = report.process().executable()},
        report.jvm().command());
  }
  report.set_service(valid_utf8(service));
  report.set_release(valid_utf8(subject.release.empty() ? settings.release : subject.release));
}

}  // namespace epitaph
