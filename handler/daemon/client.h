#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "handler/daemon/hang_watch.h"
#include "handler/daemon/memory_watch.h"
#include "handler/daemon/observation.h"
#include "handler/daemon/pending_death.h"
#include "handler/process/packet.h"
#include "handler/worker/job.h"
#include "schema/base/deadline.h"

namespace epitaph {

// One process image whose death would get a record. Nothing here blocks.
class Client : public std::enable_shared_from_this<Client> {
 public:
  // Of what the client sent, keeps only what cannot make the handler act on another process.
  static Result<std::shared_ptr<Client>> from_hello(Packet& hello);

  // Stands in for our own child until it says hello, which a static program never does.
  static std::shared_ptr<Client> for_child(pid_t pid, std::span<char* const> arguments);

  // For a process that says nothing.
  explicit Client(Subject subject, std::shared_ptr<SharedRegion> region = nullptr);

  const Subject& subject() const { return subject_; }
  handoff::Role role() const { return role_; }
  pid_t pid() const { return subject_.identity.pid; }
  int pidfd() const { return subject_.descriptor(handoff::kPidfd); }
  // Only one that has said hello has these.
  SharedRegion& region() { return *region_; }
  const std::shared_ptr<SharedRegion>& shared_region() const { return region_; }
  // The /proc in which it has the pid that it knows, if it has passed one.
  UniqueFd take_procfs() { return std::move(subject_.descriptors[handoff::kProcfs]); }

  // Unlike pid(), it is kept for a process that was gone before its hello was read.
  pid_t sender_pid() const { return sender_pid_; }
  // A process may change its ids at any time.
  void update_ids(const ucred& sender);
  // False for any two that are out of our sight. Those tell each other's end through their regions.
  bool same_process(const Client& other) const;

  // Of a process that had ended by then, it keeps what it knew.
  void learn(Observation seen);
  int64_t start_tick() const { return seen_.start_tick; }
  // Where it knows nothing better, takes what an earlier image of the process knew.
  void inherit(Client& earlier);
  // Puts the program that it has called exec on in the place of its own.
  void follow_exec();

  bool has_vm() const { return region_ && region_->has_vm(); }
  // Whether the kernel lets us read its registers, which takes the same right as ptrace.
  bool shows_registers() const;
  // Returns whether it may answer.
  bool ring_doorbell() const;
  void set_stopping(handoff::Stopping stopping);
  // It has crashed or ended, or the handler is leaving.
  void stop_watches();

  bool ended() const;
  // Once it has ended, and where the kernel tells us.
  std::optional<int> wait_status() const;

  const MemoryCgroup* cgroup() const { return seen_.cgroup.get(); }
  // Its cgroup's figures, or the last that were read if that has been removed.
  MemoryFacts memory();
  void note_oom_kills(uint64_t count);
  // Whether its cgroup has counted an out-of-memory kill that it is not known to have outlived, and
  // that no other client accounts for.
  bool may_be_oom_victim(const MemoryFacts& now) const {
    return now.cgroup_oom_kills > seen_.oom_kills;
  }
  // For one that has ended. That, or its cgroup went before it could be asked, and was about to
  // fill.
  bool ended_for_memory(const MemoryFacts& now) const;
  void discount_oom_kill(const Client& victim, const MemoryFacts& now);
  // The kills up to that count have been sent. Unless it is dying, none of them was for it.
  void outlive_oom_kills(uint64_t count);

  // Tries once, until the record is withdrawn. A stand-in has no `connection`. `bound` says that
  // the process cannot outlive the handler.
  Result<> make_pending_death(const HandlerSettings& settings, int connection, bool bound);
  // Puts the latest of its watch into the record.
  void update_pending_death(const HandlerSettings& settings);
  void withdraw_pending_death();
  void leave_pending_death(const HandlerSettings& settings);
  // The id that the report of its death is to have, if one is pending. It is given out once.
  std::string take_pending_id() { return std::exchange(pending_id_, {}); }

  // The same for every handler of this machine, so that one after a restart adds no second report.
  // Empty if its start is unknown.
  std::string hang_id(HangProof::Kind kind) const;

  // The job that its last request began. Only that one may release it.
  std::string current_job;
  // Keeps its cgroup watched.
  std::shared_ptr<void> oom_watch;
  // Keeps a stand-in counted in heartbeats.
  std::shared_ptr<void> coverage;
  std::unique_ptr<MemoryWatch> memory_watch;
  std::unique_ptr<HangWatch> hang_watch;
  uint32_t origin = 0;       // as in its region, or its service's; 0 when unknown
  int64_t stop_time_us = 0;  // of the first SIGTERM
  bool has_exit_request = false;
  // The report that its end may add to: that of its hang, or of a fault that Go has just had.
  Outcome story;
  Deadline go_fault_echoes = Deadline::after({});
  // Until then, a kill is the work of -XX:OnOutOfMemoryError, or follows from that error anyway.
  Deadline oom_error_echoes = Deadline::after({});

 private:
  void find_process(const ucred& sender);

  Subject subject_;
  std::shared_ptr<SharedRegion> region_;
  handoff::Role role_ = handoff::Role::kHelper;
  std::string program_;
  pid_t sender_pid_;
  Observation seen_;  // whose facts have gone to the subject
  MemoryFacts last_memory_;
  bool cgroup_is_gone_ = false;
  bool has_followed_exec_ = false;
  std::unique_ptr<PendingDeath> pending_;
  std::string pending_id_;
  bool pending_tried_ = false;
};

}  // namespace epitaph
