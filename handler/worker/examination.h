#pragma once

#include <functional>
#include <memory>

#include "handler/worker/job.h"

namespace epitaph {
namespace v1 {
class Report;
}
class Redactor;
class Tracer;

// For a job with a request, each is called once.
struct ExaminationHooks {
  // The client is needed no more. The argument is its resident size in bytes.
  std::function<void(uint64_t)> done_with_client;
  // No thread is stopped any more.
  std::function<void()> untraced;
};

// Makes the job's report, masked: from the living process where it can, and from the job and the
// region where it cannot.
void examine(const Job& job, const Subject& subject, SharedRegion& region,
             std::unique_ptr<Tracer> tracer, Redactor& redactor, const ExaminationHooks& hooks,
             v1::Report& report);

}  // namespace epitaph
