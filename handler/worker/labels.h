#pragma once

#include <string>

#include "handler/worker/job.h"
#include "handler/worker/settings.h"

namespace epitaph {
namespace v1 {
class Report;
}

// Each is valid UTF-8, and may be empty.
struct Labels {
  std::string service;
  std::string release;
  std::string pod;
  std::string pod_namespace;
  std::string node;

  auto operator<=>(const Labels&) const = default;
};

Labels own_labels(const HandlerSettings& settings);
// Each is the client's, or else the handler's. Failing both, the service is named for what the
// process runs, for which a JVM's `vm_command` helps.
Labels labels_of(const Subject& subject, const HandlerSettings& settings,
                 std::string_view vm_command);

// Sets the same in a report, which has its JVM's facts if there are any.
void add_labels(const Subject& subject, const HandlerSettings& settings, v1::Report& report);

// For a process or a core that no handler was asked about. It has the labels that its own handler
// gives it, or else those of its environment.
Subject subject_of(Target& target);

}  // namespace epitaph
