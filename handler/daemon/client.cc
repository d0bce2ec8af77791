#include "handler/daemon/client.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <cstring>
#include <tuple>

#include "handler/daemon/process_table.h"
#include "handler/live/os_release.h"
#include "handler/live/proc_files.h"

namespace epitaph {
namespace {

template <size_t N>
std::string text_of(const char (&field)[N]) {
  return {field, strnlen(field, N)};
}

bool is_in_procfs(int fd) {
  struct statfs system;
  return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

bool is_pipe(int fd) {
  constexpr long kPipeFs = 0x50495045;
  struct statfs system;
  return fstatfs(fd, &system) == 0 && system.f_type == kPipeFs;
}

std::string joined(char* const* entry) {
  std::string list;
  for (; *entry != nullptr; ++entry) list.append(*entry).push_back('\0');
  return bounded(list);
}

}  // namespace

Client::Client(Subject subject, std::shared_ptr<SharedRegion> region)
    : subject_(std::move(subject)), region_(std::move(region)), sender_pid_(pid()) {}

Result<std::shared_ptr<Client>> Client::from_hello(Packet& packet) {
  handoff::Hello hello;
  if (packet.bytes.size() != sizeof hello || !packet.sender) return failure("a malformed hello");
  std::memcpy(&hello, packet.bytes.data(), sizeof hello);
  Subject subject = {.facts = {.pid = hello.pid, .uid = packet.sender->uid},
                     .service = text_of(hello.service),
                     .release = text_of(hello.release)};
  auto next = packet.descriptors.begin();
  for (uint32_t which = 0; which < handoff::kLifeline; ++which) {
    if ((hello.descriptors >> which & 1) == 0) continue;
    if (next == packet.descriptors.end()) return failure("a hello without its descriptors");
    subject.descriptors[which] = std::move(*next++);
  }
  for (const auto which :
       {handoff::kMemory, handoff::kMaps, handoff::kPageMap, handoff::kProc, handoff::kProcfs}) {
    if (!is_in_procfs(subject.descriptor(which))) subject.descriptors[which].reset();
  }
  for (const auto which : {handoff::kDoorbell, handoff::kBellPush}) {
    if (!is_pipe(subject.descriptor(which))) subject.descriptors[which].reset();
  }
  auto region = SharedRegion::open(subject.descriptor(handoff::kRegion));
  if (!region) return region.error();

  auto client = std::make_shared<Client>(std::move(subject),
                                         std::make_shared<SharedRegion>(std::move(*region)));
  client->role_ = hello.role;
  client->origin = client->region_->origin();
  client->program_ = text_of(hello.program);
  packet.attribute_to(hello.pid);
  client->find_process(*packet.sender);
  return client;
}

std::shared_ptr<Client> Client::for_child(pid_t pid, std::span<char* const> arguments) {
  auto client = std::make_shared<Client>(Subject{.facts = {.pid = pid, .uid = getuid()}});
  client->role_ = handoff::Role::kOrigin;
  client->find_process({pid, getuid(), getgid()});
  Observation seen = observe_briefly(client->subject_.descriptor(handoff::kProc), -1);
  seen.facts.arguments = joined(arguments.data());
  seen.facts.environment = joined(environ);
  seen.facts.os = read_os_name(open_directory(AT_FDCWD, "/").get());
  client->learn(std::move(seen));
  return client;
}

void Client::find_process(const ucred& sender) {
  sender_pid_ = sender.pid;
  update_ids(sender);
  Subject::Identity& identity = subject_.identity;
  UniqueFd& pidfd = subject_.descriptors[handoff::kPidfd];
  UniqueFd& proc = subject_.descriptors[handoff::kProc];
  if (!is_owned_by(sender.uid, proc.get(), ".")) proc.reset();
  if (sender.pid == 0) return;

  // The sender may have ended since it wrote, and another process may have its pid. Not so if the
  // pidfd that it sent, which is older than the message, still has that pid.
  UniqueFd own = open_pidfd(sender.pid);
  if (!own ? errno == ESRCH : pidfd && !same_pid(own.get(), pidfd.get())) return;
  identity.pid = sender.pid;
  if (own) pidfd = std::move(own);
  UniqueFd own_proc = open_proc_directory(sender.pid);
  identity.in_proc = own_proc && !ended();
  if (identity.in_proc) proc = std::move(own_proc);
}

void Client::learn(Observation seen) {
  if (seen.facts.arguments.empty() && !subject_.facts.arguments.empty()) return;
  if (seen.facts.arguments.empty() && !program_.empty()) seen.facts.arguments = program_ + '\0';
  seen.facts.pid = subject_.facts.pid;
  seen.facts.uid = subject_.facts.uid;
  subject_.facts = std::exchange(seen.facts, {});
  // Its count of kills is older, and a kill may have been counted since.
  if (seen.cgroup_name == seen_.cgroup_name && seen_.cgroup) return;
  seen_ = std::move(seen);
  last_memory_ = {};
  oom_watch.reset();
}

void Client::inherit(Client& earlier) {
  if (!subject_.facts.arguments.empty()) return;
  earlier.follow_exec();
  Observation seen = earlier.seen_;
  seen.facts = earlier.subject_.facts;
  learn(std::move(seen));
}

void Client::follow_exec() {
  if (!region_ || region_->ending() != handoff::Ending::kExec ||
      std::exchange(has_followed_exec_, true)) {
    return;
  }
  const std::string program = region_->next_program();
  if (program.empty()) return;
  subject_.facts.executable = program.starts_with('/') ? program : "";
  subject_.facts.arguments = program + '\0';
}

void Client::update_ids(const ucred& sender) {
  subject_.identity.uid = sender.uid;
  subject_.identity.gid = sender.gid;
}

bool Client::same_process(const Client& other) const {
  if (sender_pid_ == 0 || sender_pid_ != other.sender_pid_) return false;
  // A pid that has been reaped may be another's by now. One may end between two looks.
  return (ended() == other.ended()) || (other.ended() && ended());
}

bool Client::shows_registers() const {
  return !read_text(subject_.descriptor(handoff::kProc), "syscall").empty();
}

bool Client::ring_doorbell() const {
  // The signal would kill a program that it has called exec on.
  if (!region_ || region_->ending() > handoff::Ending::kOrdinary || region_->refuses_lifelines())
    return false;
  const int bell = subject_.descriptor(handoff::kDoorbell);
  const int push = subject_.descriptor(handoff::kBellPush);
  if (fcntl(push, F_SETFL, O_NONBLOCK) != 0 || fcntl(bell, F_SETFL, O_NONBLOCK | O_ASYNC) != 0) {
    return false;
  }
  char byte = 0;
  const bool has_rung = write(push, &byte, 1) == 1;
  fcntl(bell, F_SETFL, O_NONBLOCK);
  return read(bell, &byte, 1) == 1 && has_rung;
}

void Client::set_stopping(handoff::Stopping stopping) {
  if (region_) region_->set_stopping(stopping);
}

void Client::stop_watches() {
  if (memory_watch) memory_watch->stop();
  if (hang_watch) hang_watch->stop();
}

bool Client::ended() const { return is_readable(pidfd()); }

std::optional<int> Client::wait_status() const {
  return exit_status(pidfd(), subject_.descriptor(handoff::kProc));
}

MemoryFacts Client::memory() {
  const MemoryFacts now = seen_.cgroup ? seen_.cgroup->read() : MemoryFacts();
  const uint64_t kills = std::max(last_memory_.cgroup_oom_kills, now.cgroup_oom_kills);
  cgroup_is_gone_ =
      now.cgroup_limit_bytes == 0 && now.cgroup_peak_bytes == 0 && now.cgroup_usage_bytes == 0;
  if (!cgroup_is_gone_) last_memory_ = now;
  note_oom_kills(kills);
  return last_memory_;
}

void Client::note_oom_kills(uint64_t count) {
  last_memory_.cgroup_oom_kills = std::max(last_memory_.cgroup_oom_kills, count);
}

bool Client::ended_for_memory(const MemoryFacts& now) const {
  return may_be_oom_victim(now) ||
         (cgroup_is_gone_ && memory_watch && memory_watch->kill_is_imminent());
}

void Client::discount_oom_kill(const Client& victim, const MemoryFacts& now) {
  if (this != &victim && seen_.cgroup_name == victim.seen_.cgroup_name && may_be_oom_victim(now)) {
    ++seen_.oom_kills;
  }
}

void Client::outlive_oom_kills(uint64_t count) {
  if (count > seen_.oom_kills && !is_being_killed(subject_.descriptor(handoff::kProc))) {
    seen_.oom_kills = count;
  }
}

Result<> Client::make_pending_death(const HandlerSettings& settings, int connection, bool bound) {
  // The end of a process that is stuck is no incident of its own.
  if ((hang_watch && hang_watch->is_stuck()) || std::exchange(pending_tried_, true)) return {};
  auto pending = PendingDeath::begin(settings, subject_);
  if (!pending) return pending.error();
  bool certain = bound;
  if (region_) {
    region_->announce_lifeline();
    if (!(*pending)->send_lifeline(connection) || region_->refuses_lifelines()) return {};
    const handoff::Ending ending = region_->ending();
    if (ending != handoff::Ending::kRunning && ending != handoff::Ending::kUnmarked) return {};
    certain |= ending == handoff::Ending::kRunning;
  }
  if (auto written = (*pending)->write(settings, *this, certain); !written) return written;
  pending_ = std::move(*pending);
  pending_id_ = pending_->id();
  return {};
}

std::string Client::hang_id(HangProof::Kind kind) const {
  if (start_tick() == 0) return "";
  const std::string process =
      fmt::format("{}{}{} {} {} {}", read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id"),
                  read_text(AT_FDCWD, "/proc/sys/kernel/hostname"), seen_.cgroup_name,
                  subject_.facts.pid, start_tick(), static_cast<int>(kind));
  const std::hash<std::string> hash;
  return fmt::format("{:016x}{:016x}", hash(process), hash(process + '.'));
}

void Client::update_pending_death(const HandlerSettings& settings) {
  // If that fails, the earlier record stands.
  if (!pending_id_.empty()) std::ignore = pending_->rewrite(settings, *this);
}

void Client::withdraw_pending_death() {
  pending_.reset();
  pending_id_.clear();
  pending_tried_ = false;
}

void Client::leave_pending_death(const HandlerSettings& settings) {
  stop_watches();
  update_pending_death(settings);
  if (pending_) pending_->leave();
}

}  // namespace epitaph
