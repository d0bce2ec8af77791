#include "handler/daemon/client.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cstring>

#include "handler/daemon/process_table.h"
#include "handler/live/proc_files.h"

namespace epitaph {
namespace {

constexpr size_t kMaxEntryBytes = 4096;

template <size_t N>
std::string text_of(const char (&field)[N]) {
  return {field, strnlen(field, N)};
}

bool is_in_procfs(int fd) {
  struct statfs system;
  return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

bool is_owned_by(uid_t uid, int directory, const char* name) {
  struct stat status;
  return fstatat(directory, name, &status, 0) == 0 && status.st_uid == uid;
}

// Bounds a list of NUL-terminated entries. None is cut in two, which could hide from the masking
// that it holds a secret.
std::string bounded(std::string_view list) {
  std::string kept;
  for (size_t end = 0; (end = list.find('\0')) != list.npos; list.remove_prefix(end + 1)) {
    const std::string_view entry = list.substr(0, end);
    const bool full = kept.size() + kMaxEntryBytes + 8 > kMaxListBytes;
    kept += !full && entry.size() < kMaxEntryBytes ? entry
            : entry.starts_with('-')               ? "-..."
                                                   : "...";
    kept += '\0';
    if (full) break;
  }
  return kept;
}

}  // namespace

Result<std::shared_ptr<Client>> Client::from_hello(Packet& packet) {
  handoff::Hello hello;
  if (packet.bytes.size() != sizeof hello || !packet.sender) return failure("a malformed hello");
  std::memcpy(&hello, packet.bytes.data(), sizeof hello);
  Subject subject = {.service = text_of(hello.service), .release = text_of(hello.release)};
  auto next = packet.descriptors.begin();
  for (uint32_t which = 0; which < handoff::kLifeline; ++which) {
    if ((hello.descriptors >> which & 1) == 0) continue;
    if (next == packet.descriptors.end()) return failure("a hello without its descriptors");
    subject.descriptors[which] = std::move(*next++);
  }
  for (const auto which : {handoff::kMemory, handoff::kMaps, handoff::kProc}) {
    if (!is_in_procfs(subject.descriptor(which))) subject.descriptors[which].reset();
  }
  auto region = SharedRegion::open(subject.descriptor(handoff::kRegion));
  if (!region) return region.error();

  std::shared_ptr<Client> client(new Client(std::move(*region)));
  subject.facts.pid = hello.pid;
  client->subject_ = std::move(subject);
  client->find_process(*packet.sender);
  client->read_facts();
  return client;
}

Result<std::shared_ptr<Client>> Client::for_child(pid_t pid, std::span<char* const> arguments) {
  UniqueFd empty(memfd_create("epitaph", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (ftruncate(empty.get(), sizeof(handoff::Region)) != 0 ||
      fcntl(empty.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return system_failure("cannot make a region");
  }
  auto region = SharedRegion::open(empty.get());
  if (!region) return region.error();

  std::shared_ptr<Client> client(new Client(std::move(*region)));
  Subject& subject = client->subject_;
  subject.descriptors[handoff::kRegion] = std::move(empty);
  subject.facts.pid = pid;
  client->find_process({pid, getuid(), getgid()});
  client->read_facts();
  // The child may still be inside exec, where /proc shows neither list.
  const auto joined = [](char* const* entry) {
    std::string list;
    for (; *entry != nullptr; ++entry) list.append(*entry).push_back('\0');
    return bounded(list);
  };
  subject.facts.arguments = joined(arguments.data());
  subject.facts.environment = joined(environ);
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

void Client::read_facts() {
  ProcessFacts& facts = subject_.facts;
  facts.uid = subject_.identity.uid;
  const int proc = subject_.descriptor(handoff::kProc);
  if (proc < 0) return;
  facts.arguments = bounded(read_text(proc, "cmdline"));
  facts.start_time_us = start_time_us(read_text(proc, "stat"));
  // A directory that the client sent may be any process's, so read only what its user may.
  if (subject_.identity.in_proc || is_owned_by(subject_.identity.uid, proc, "environ")) {
    facts.environment = bounded(read_text(proc, "environ"));
    facts.executable = read_link(proc, "exe");
  }
  cgroup_name_hash_ = std::hash<std::string>()(read_text(proc, "cgroup"));
  oom_kills_ = cgroup_.emplace(proc, subject_.descriptor(handoff::kRoot)).read().cgroup_oom_kills;
}

void Client::update_ids(const ucred& sender) {
  subject_.identity.uid = sender.uid;
  subject_.identity.gid = sender.gid;
}

bool Client::same_process(const Client& other) const {
  // A pid that has been reaped may be another's by now.
  if (sender_pid_ != other.sender_pid_ || ended() != other.ended()) return false;
  if (sender_pid_ != 0) return true;
  struct stat ours;
  struct stat theirs;
  return subject_.identity.uid == other.subject_.identity.uid &&
         subject_.facts.pid == other.subject_.facts.pid && fstat(pidfd(), &ours) == 0 &&
         fstat(other.pidfd(), &theirs) == 0 && ours.st_ino == theirs.st_ino;
}

void Client::borrow_facts(Client& stand_in) {
  if (!subject_.facts.arguments.empty()) return;
  subject_.facts = std::move(stand_in.subject_.facts);
  cgroup_ = std::move(stand_in.cgroup_);
  oom_kills_ = stand_in.oom_kills_;
}

bool Client::ended() const { return is_readable(pidfd()); }

bool Client::image_lives() const {
  // While the image lives, a read of the unmapped first page is an error and not an end of file.
  const int memory = subject_.descriptor(handoff::kMemory);
  char byte = 0;
  return memory >= 0 && pread(memory, &byte, 1, 0) != 0;
}

std::optional<int> Client::wait_status() const {
  return exit_status(pidfd(), subject_.descriptor(handoff::kProc));
}

MemoryFacts Client::memory() const { return cgroup_ ? cgroup_->read() : MemoryFacts(); }

void Client::discount_oom_kill(const Client& victim, const MemoryFacts& now) {
  if (cgroup_name_hash_ == victim.cgroup_name_hash_ && oom_kill_since_hello(now)) ++oom_kills_;
}

void Client::outlive_oom_kills(uint64_t count) {
  if (count > oom_kills_ && !is_being_killed(subject_.descriptor(handoff::kProc))) {
    oom_kills_ = count;
  }
}

Result<> Client::make_will(const HandlerSettings& settings, int connection, bool bound) {
  if (std::exchange(will_tried_, true)) return {};
  auto will = Will::begin(settings, subject_);
  if (!will) return will.error();
  if (connection >= 0) {
    region_.announce_lifeline();
    if (!(*will)->send_lifeline(connection)) return {};
  }
  const handoff::Ending ending = region_.ending();
  if (ending == handoff::Ending::kOrdinary || region_.refuses_lifelines()) return {};
  auto written = (*will)->write(settings, subject_, bound || ending == handoff::Ending::kRunning);
  if (!written) return written;
  will_ = std::move(*will);
  will_id_ = will_->id();
  return {};
}

void Client::withdraw_will() {
  will_.reset();
  will_id_.clear();
  will_tried_ = false;
}

void Client::leave_will() {
  if (will_) will_->leave();
}

}  // namespace epitaph
