#pragma once

#include "handler/worker/job.h"
#include "handler/worker/settings.h"

namespace epitaph {
namespace v1 {
class Report;
}

// Sets the service and the release: the client's, or else the handler's. Failing both, the service
// is named for what the process runs. The report has its JVM's facts, if there are any.
void add_labels(const Subject& subject, const HandlerSettings& settings, v1::Report& report);

// For a process or a core that no handler was asked about. It has the labels that its own handler
// gives it, or else those of its environment.
Subject subject_of(Target& target);

}  // namespace epitaph
