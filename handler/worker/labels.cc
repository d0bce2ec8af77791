#include "handler/worker/labels.h"

#include "epitaph/v1/report.pb.h"
#include "handler/region/copying.h"
#include "handler/target/mapping.h"
#include "handler/target/memory.h"
#include "handler/worker/service_name.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

std::string variable_in(const std::string& environment, const std::string& name) {
  const size_t at = ('\0' + environment).find('\0' + name + '=');
  return at == std::string::npos ? "" : environment.c_str() + at + name.size() + 1;
}

// Any memfd of that name but a region is many times as large.
std::string label_in_region(Target& target, size_t which) {
  using Label = std::remove_extent_t<decltype(handoff::Region::labels)>;
  for (const Mapping& mapping : target.mappings()) {
    const uint64_t size = mapping.range.end - mapping.range.start;
    if (!mapping.path.starts_with("/memfd:epitaph") || size / sizeof(handoff::Region) != 1)
      continue;
    const Address place =
        mapping.range.start + offsetof(handoff::Region, labels) + which * sizeof(Label);
    const Label label = target.memory().read<Label>(place).value_or(Label());
    if (label.size <= Label::kCapacity) return std::string(bytes_of(label));
  }
  return "";
}

}  // namespace

Subject subject_of(Target& target) {
  Subject subject = {.facts = target.facts(),
                     .service = label_in_region(target, 0),
                     .release = label_in_region(target, 1)};
  const std::string& environment = subject.facts.environment;
  if (subject.service.empty()) subject.service = variable_in(environment, "EPITAPH_SERVICE");
  if (subject.release.empty()) subject.release = variable_in(environment, "EPITAPH_RELEASE");
  return subject;
}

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
