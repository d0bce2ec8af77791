// What passes between the daemon and a worker. A worker is a fork of the daemon, so they share one
// layout and trust each other.
//
// The daemon sends a Job. The worker answers kCaptured, with its checkpoint, when it traces nothing
// any more, and kFiled when the report is durable. If the job has an Epilogue, the daemon sends it.
// The worker exits.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "handler/region/shared_region.h"
#include "handler/target/target.h"
#include "handler/worker/release.h"
#include "schema/base/unique_fd.h"
#include "schema/handoff/messages.h"

namespace epitaph {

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
enum class Death : uint8_t { kNone, kSignal, kKilled, kOomKilled, kVanished };

// One report to make.
struct Job {
  struct Event {
    std::optional<ClientRequest> request;
    // These three when there is no request.
    Death death = Death::kNone;
    int death_signal = 0;
    MemoryFacts memory;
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
  UniqueFd checkpoint;
  UniqueFd recollection;  // a checkpoint of what was seen while the client lived

  bool traces() const { return event.request && method <= Method::kLibunwind; }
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
inline constexpr std::string_view kFiled = "filed";

bool send_job(int channel, const Job& job, const Subject& subject);
bool send_captured(int channel, const UniqueFd& checkpoint);
bool send_epilogue(int channel, const Epilogue& epilogue);

// These two wait, and return false when the daemon is gone.
bool receive_job(int channel, Job& job, Subject& subject);
bool receive_epilogue(int channel, Epilogue& epilogue);

}  // namespace epitaph
