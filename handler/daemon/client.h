#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "handler/daemon/will.h"
#include "handler/live/cgroup.h"
#include "handler/process/packet.h"
#include "handler/worker/job.h"

namespace epitaph {

// One process image that has said hello. What a record of its death needs is gathered at once,
// since /proc forgets a process that has ended.
class Client {
 public:
  // Of what the client sent, keeps only what cannot make the handler act on another process.
  static Result<std::shared_ptr<Client>> from_hello(Packet& hello);

  // Stands in for a child that never says hello, as a static program does not.
  static Result<std::shared_ptr<Client>> for_child(pid_t pid, std::span<char* const> arguments);

  const Subject& subject() const { return subject_; }
  pid_t pid() const { return subject_.identity.pid; }
  int pidfd() const { return subject_.descriptor(handoff::kPidfd); }
  SharedRegion& region() { return region_; }

  // Unlike pid(), it is kept for a process that was gone before its hello was read.
  pid_t sender_pid() const { return sender_pid_; }
  // A process may change its ids at any time.
  void update_ids(const ucred& sender);
  bool same_process(const Client& other) const;

  // For a client that had ended before its hello was read, from the stand-in for it.
  void borrow_facts(Client& stand_in);

  bool ended() const;
  // False after exec too.
  bool image_lives() const;
  // Once it has ended, and where the kernel tells us.
  std::optional<int> wait_status() const;

  const MemoryCgroup* cgroup() const { return cgroup_ ? &*cgroup_ : nullptr; }
  MemoryFacts memory() const;
  // Whether its cgroup has counted an out-of-memory kill that no other client accounts for.
  bool oom_kill_since_hello(const MemoryFacts& now) const {
    return now.cgroup_oom_kills > oom_kills_;
  }
  void discount_oom_kill(const Client& victim, const MemoryFacts& now);
  // The kills up to that count have been sent. Unless it is dying, none of them was for it.
  void outlive_oom_kills(uint64_t count);

  // Tries once, until the will is withdrawn. A stand-in has no `connection`. `bound` says that the
  // process cannot outlive the handler.
  Result<> make_will(const HandlerSettings& settings, int connection, bool bound);
  void withdraw_will();
  void leave_will();
  // The id that the report of its death is to have, if it has a will. It is given out once.
  std::string take_will_id() { return std::exchange(will_id_, {}); }

  // The job that its last request began. Only that one may release it.
  std::string current_job;
  // Keeps its cgroup watched.
  std::shared_ptr<void> oom_watch;

 private:
  explicit Client(SharedRegion region) : region_(std::move(region)) {}
  void find_process(const ucred& sender);
  void read_facts();

  Subject subject_;
  SharedRegion region_;
  pid_t sender_pid_ = 0;
  std::optional<MemoryCgroup> cgroup_;
  size_t cgroup_name_hash_ = 0;
  uint64_t oom_kills_ = 0;
  std::unique_ptr<Will> will_;
  std::string will_id_;
  bool will_tried_ = false;
};

}  // namespace epitaph
