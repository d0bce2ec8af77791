#include "handler/worker/labels.h"

#include <cstdlib>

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

// From the client's environment, or else from ours.
std::string variable(const std::string& environment, const std::string& name) {
  const std::string theirs = variable_in(environment, name);
  const char* ours = std::getenv(name.c_str());
  return valid_utf8(theirs.empty() && ours != nullptr ? ours : theirs);
}

Labels given_labels(const Subject& subject, const HandlerSettings& settings) {
  const std::string& environment = subject.facts.environment;
  return {valid_utf8(subject.service.empty() ? settings.service : subject.service),
          valid_utf8(subject.release.empty() ? settings.release : subject.release),
          variable(environment, "EPITAPH_POD"), variable(environment, "EPITAPH_NAMESPACE"),
          variable(environment, "EPITAPH_NODE")};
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

Labels own_labels(const HandlerSettings& settings) { return given_labels({}, settings); }

Labels labels_of(const Subject& subject, const HandlerSettings& settings,
                 std::string_view vm_command) {
  Labels labels = given_labels(subject, settings);
  if (labels.service.empty()) {
    labels.service = valid_utf8(default_service(subject.facts, vm_command));
  }
  return labels;
}

void add_labels(const Subject& subject, const HandlerSettings& settings, v1::Report& report) {
  Labels labels = given_labels(subject, settings);
  if (labels.service.empty()) {
    // The daemon may have found no live thread, or had no time to look.
    const bool known = !subject.facts.executable.empty() || !subject.facts.arguments.empty();
    labels.service = valid_utf8(default_service(
        known ? subject.facts : ProcessFacts{.executable = report.process().executable()},
        report.jvm().command()));
  }
  report.set_service(labels.service);
  report.set_release(labels.release);
  if (labels.pod.empty() && labels.pod_namespace.empty() && labels.node.empty()) return;
  v1::Pod& pod = *report.mutable_host()->mutable_pod();
  pod.set_name(labels.pod);
  pod.set_namespace_(labels.pod_namespace);
  pod.set_node(labels.node);
}

}  // namespace epitaph
