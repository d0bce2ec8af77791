#pragma once

#include <memory>
#include <optional>

#include "handler/capture/capture.h"
#include "handler/live/live_process.h"
#include "handler/worker/job.h"

namespace epitaph {

// Builds a job's report by the job's method: from the living process where it can, and from the job
// and the region where it cannot. The steps are taken in order. Nothing is masked.
class ClientCapture {
 public:
  // Reads all that needs the client, and leaves its threads stopped. The references outlive this.
  ClientCapture(const Job& job, const Subject& subject, SharedRegion& region,
                std::unique_ptr<Tracer> tracer, v1::Report& report);

  void detach();

  // Completes the report but for blobs and names. Returns whether it has stacks that no earlier
  // worker has saved.
  bool finish();

  // For a request that has callbacks. The client has not been released.
  void run_callbacks();

  void name_frames();

 private:
  Result<> open_process(Address environment, std::unique_ptr<Tracer> tracer);
  Result<> capture_process(const ClientRequest& request, std::unique_ptr<Tracer> tracer);
  Result<> capture_unasked(std::unique_ptr<Tracer> tracer);
  void describe_inquiry(const Inquiry& inquiry);
  void end_story();
  void describe_request(const ClientRequest& request, const std::string& problem);
  void add_death_signal();
  void describe_death();
  bool wants_no_threads() const;
  void add_remembered_facts();
  void recall();

  const Job& job_;
  const Subject& subject_;
  SharedRegion& region_;
  v1::Report& report_;
  std::unique_ptr<LiveProcess> process_;
  std::optional<Capture> capture_;
};

}  // namespace epitaph
