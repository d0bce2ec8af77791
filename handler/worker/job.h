// What passes between the daemon and a worker. A worker is a fork of the daemon, so they share one
// layout and trust each other.
//
// The daemon sends a Job. The worker answers kCaptured, with its checkpoint, when it traces nothing
// any more, and an Outcome when the report is durable. If the job has an Epilogue, the daemon sends
// it. The worker exits.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "handler/region/shared_region.h"
#include "handler/target/target.h"
#include "handler/watch/stalls.h"
#include "handler/worker/release.h"
#include "schema/base/unique_fd.h"
#include "schema/handoff/messages.h"

namespace epitaph {

struct Packet;

// The most that a Subject keeps of its arguments, and of its environment.
inline constexpr size_t kMaxListBytes = 32 << 10;

// A client's process, as the daemon found it when it said hello.
struct Subject {
  struct Identity {
    pid_t pid = 0;  // as the kernel names it to the handler; 0 when out of sight or gone
    uid_t uid = 0;
    gid_t gid = 0;
    bool in_proc = false;  // /proc/`pid` is this process
  };

  Identity identity;
  // With a pid, the pidfd is the handler's own. Without, it is the client's claim.
  std::array<UniqueFd, handoff::kDescriptorCount> descriptors;
  ProcessFacts facts;
  std::string service;
  std::string release;

  int descriptor(handoff::Descriptor which) const { return descriptors[which].get(); }
};

// How a process that made no crash request has ended. kSignal is a fault that no client saw.
enum class Death : uint8_t { kNone, kSignal, kKilled, kOomKilled, kVanished, kExit };

// A capture that the handler wants of a running client.
struct Inquiry {
  // That of a shutdown is not filed, but kept for the kill that may follow.
  enum class Purpose : uint8_t { kSnapshot, kHang, kShutdown };

  Purpose purpose = Purpose::kSnapshot;
  HangProof proof;
  bool may_trace = false;  // or else, with no request, the threads are read as they run
};

// What has come of a job.
struct Outcome {
  std::string id;
  bool is_filed = false;
  std::string loop;  // as in Filed
  UniqueFd report;   // a checkpoint with names, of a report that the client's end may add to
};

// One report to make.
struct Job {
  struct Event {
    std::optional<ClientRequest> request;
    std::optional<Inquiry> inquiry;  // alone, or with a request that answers the doorbell
    // These when there is neither.
    Death death = Death::kNone;
    int death_signal = 0;
    std::optional<int> exit_code;
    MemoryFacts memory;
    // The death is the end of the story in `checkpoint`: a hang's, or that of a fault in Go.
    bool ends_story = false;
    int64_t stop_time_us = 0;
    // The handler would die with the client, so the client waits until its report is safe.
    bool hold = false;
  };

  // Each but the first is for when a worker has died or hung.
  enum class Method : uint8_t {
    kFull,
    kLibunwind,   // native frames alone, from libunwind-ptrace
    kCheckpoint,  // the earlier worker's stacks, without names
    kSkeleton,    // what is known without touching the process
  };

  std::string id;
  int64_t time_us = 0;
  Event event;
  Method method = Method::kFull;
  std::string earlier_failure;   // why the first worker failed
  bool client_has_left = false;  // it was released, or gave up, before this worker began
  std::string loop;              // that holds the story
  UniqueFd checkpoint;
  UniqueFd recollection;  // a checkpoint of what was seen while the client lived

  bool is_about(handoff::Cause cause) const {
    return event.request && event.request->raw.cause == cause;
  }
  bool is_for(Inquiry::Purpose purpose) const {
    return event.inquiry && event.inquiry->purpose == purpose;
  }
  bool is_kept_unfiled() const {
    return is_for(Inquiry::Purpose::kShutdown) || is_about(handoff::Cause::kGoFault);
  }
  // For how long the client may be held.
  std::chrono::milliseconds patience() const {
    return std::chrono::milliseconds(event.request ? event.request->raw.timeout_ms : 20'000);
  }
  bool traces() const { return (event.request || event.inquiry) && method <= Method::kLibunwind; }
  bool has_epilogue() const { return event.request && event.request->raw.vm_continues != 0; }
  Release release() const {
    return Release({event.request && event.request->runs_on(), has_epilogue(), event.hold});
  }
};

// How HotSpot's error reporter ended.
struct Epilogue {
  bool farewell = false;  // it finished, and the client may be waiting to be released
  UniqueFd error_file;
};

inline constexpr std::string_view kCaptured = "captured";

bool send_job(int channel, const Job& job, const Subject& subject);
bool send_captured(int channel, const UniqueFd& checkpoint);
bool send_outcome(int channel, const Outcome& outcome);
// Nothing for another message. The id is left empty.
std::optional<Outcome> outcome_in(Packet& packet);
bool send_epilogue(int channel, const Epilogue& epilogue);

// These two wait, and return false when the daemon is gone.
bool receive_job(int channel, Job& job, Subject& subject);
bool receive_epilogue(int channel, Epilogue& epilogue);

}  // namespace epitaph
