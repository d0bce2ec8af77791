#include "handler/live/live_process.h"

#include <fcntl.h>
#include <poll.h>

#include <deque>
#include <mutex>

#include "handler/live/cgroup.h"
#include "handler/live/live_memory.h"
#include "handler/live/mapped_files.h"
#include "handler/live/os_release.h"
#include "handler/live/page_map.h"
#include "handler/live/proc_files.h"
#include "handler/live/thread_list.h"
#include "schema/base/files.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMaxMapsBytes = 256 << 20;
constexpr size_t kMaxVariables = 4096;
constexpr size_t kMaxVariableBytes = 4096;

// What could be opened of a process in /proc.
struct ProcHandles {
  pid_t pid = 0;       // of the process; 0 when `process` is not from our /proc
  pid_t live_tid = 0;  // of `thread`, likewise
  UniqueFd process;
  UniqueFd thread;  // the directory of a live thread: an ended main thread's is nearly empty
  UniqueFd memory;
  std::string status;  // of `thread`
};

bool has_memory(std::string_view status) { return !line_after(status, "VmSize:").empty(); }

void find_live_thread(ProcHandles& handles) {
  handles.live_tid = handles.pid;
  handles.thread.reset(fcntl(handles.process.get(), F_DUPFD_CLOEXEC, 0));
  handles.status = read_text(handles.thread.get(), "status");
  if (has_memory(handles.status)) return;
  for (const pid_t tid : list_numbers(open_directory(handles.process.get(), "task").get())) {
    // Only a directory at the top of /proc has map_files, and every thread has an unlisted one.
    UniqueFd thread = open_directory(handles.process.get(), fmt::format("../{}", tid));
    std::string status = read_text(thread.get(), "status");
    if (!has_memory(status) || line_after(status, "Tgid:") != line_after(handles.status, "Tgid:")) {
      continue;
    }
    handles.live_tid = handles.pid ? tid : 0;
    handles.thread = std::move(thread);
    handles.status = std::move(status);
    return;
  }
}

Result<ProcHandles> open_handles(const ProcessAccess& access) {
  ProcHandles handles;
  if (access.pid) handles.process = open_directory(AT_FDCWD, fmt::format("/proc/{}", access.pid));
  // The directory is the pidfd's process's if that had not ended by the time it was open.
  pollfd ended{access.pidfd, POLLIN, 0};
  if (access.pidfd >= 0 && poll(&ended, 1, 0) > 0) return Error{"the process has ended", ESRCH};
  if (handles.process) {
    handles.pid = access.pid;
  } else {
    handles.process.reset(fcntl(access.proc_fd, F_DUPFD_CLOEXEC, 0));
  }
  if (!handles.process && access.memory_fd < 0) {
    return Error{fmt::format("there is no process {}", access.pid), ESRCH};
  }
  find_live_thread(handles);
  // A thread's id stands for its process.
  if (handles.pid) handles.pid = static_cast<pid_t>(number_after(handles.status, "Tgid:"));
  if (access.memory_fd >= 0) return handles;

  if (!has_memory(handles.status)) {
    return Error{fmt::format("process {} has ended, or is a kernel thread", access.pid), ESRCH};
  }
  handles.memory.reset(openat(handles.thread.get(), "mem", O_RDONLY | O_CLOEXEC));
  if (!handles.memory) return system_failure("cannot read the memory of process {}", access.pid);
  return handles;
}

Credentials credentials_of(const ProcessAccess& access, std::string_view status) {
  constexpr size_t kFileSystemId = 3;
  const auto uids = numbers_in(line_after(status, "Uid:"));
  const auto gids = numbers_in(line_after(status, "Gid:"));
  Credentials credentials{access.uid};
  if (uids.size() > kFileSystemId && gids.size() > kFileSystemId) {
    credentials = {uids[kFileSystemId], {static_cast<gid_t>(gids[kFileSystemId])}};
    for (const uint64_t group : numbers_in(line_after(status, "Groups:"))) {
      credentials.groups.push_back(group);
    }
  } else if (access.gid) {
    credentials.groups.push_back(*access.gid);
  }
  return credentials;
}

class Process final : public LiveProcess {
 public:
  Process(const ProcessAccess& access, ProcHandles handles, std::unique_ptr<Tracer> tracer)
      : access_(access),
        proc_(std::move(handles)),
        own_pids_(numbers_in(line_after(proc_.status, "NStgid:"))),
        memory_(proc_.live_tid, proc_.thread.get(),
                proc_.memory ? proc_.memory.get() : access.memory_fd,
                [this](bool anew) { return latest_mappings(anew); }),
        files_(proc_.thread.get(), access.root_fd, credentials_of(access, proc_.status)),
        threads_(open_directory(proc_.process.get(), "task"), proc_.pid, own_pids_.size() > 1,
                 std::move(tracer)) {}

  Cpu cpu() const override { return kHostCpu; }
  Memory& memory() override { return memory_; }
  std::span<const Thread> threads() const override { return threads_.threads(); }
  std::string thread_name(size_t index) override { return threads_.name(index); }
  void load_stacks(std::span<const AddressRange> stacks) override { memory_.load_stacks(stacks); }
  const std::string& refusal() const override { return threads_.refusal(); }

  UniqueFd open_file(const Mapping& mapping, std::string_view build_id) override {
    return files_.open(mapping, build_id);
  }
  std::optional<uint64_t> file_size(const Mapping& mapping) override {
    return files_.size(mapping);
  }

  FileAccess file_access() override { return files_.access(); }

  std::span<const Mapping> mappings() override {
    if (!mappings_) mappings_ = parse_mappings(maps_texts_.emplace_back(read_maps()));
    return *mappings_;
  }

  void stop(std::span<const WaitingThread> waiting, Deadline deadline) override {
    if (!stopped_at_) stopped_at_ = Deadline::Clock::now();
    threads_.stop(waiting, deadline);
    mappings_.reset();
    later_mappings_.clear();
    threads_.read_names_ahead([this] { know_facts(); });
    memory_.forget();
  }

  void list_running_threads() override { threads_.list_running(); }
  std::optional<Registers> registers_now(int32_t tid) override {
    return threads_.registers_now(tid);
  }

  MemoryFacts memory_facts() override {
    return memory_in_status(read_text(proc_.thread.get(), "status"));
  }

  std::optional<uint64_t> resident_bytes(AddressRange range) override {
    if (!page_map_ && access_.page_map_fd < 0) {
      page_map_.reset(openat(proc_.thread.get(), "pagemap", O_RDONLY | O_CLOEXEC));
    }
    return count_resident(page_map_ ? page_map_.get() : access_.page_map_fd, range);
  }

  LibunwindStack walk_with_libunwind(int32_t tid, Deadline deadline) override {
    if (!libunwind_) libunwind_.emplace();
    LibunwindStack stack;
    threads_.as_tracer_of(
        tid, [&](pid_t traced) { stack = libunwind_->walk(traced, mappings(), deadline); });
    return stack;
  }

  uint64_t release() override {
    const auto now = threads_.release();
    const auto pause = now - std::exchange(stopped_at_, std::nullopt).value_or(now);
    return std::chrono::duration_cast<std::chrono::microseconds>(pause).count();
  }

  ProcessFacts facts() override {
    know_facts();
    if (facts_.executable.empty()) facts_.executable = first_program();
    if (facts_.environment.empty()) facts_.environment = read_environment();
    if (facts_.os.empty()) facts_.os = read_os_name(file_access().root.get());
    return facts_;
  }

  std::vector<Lack> lacks() const override {
    std::vector<Lack> lacks = threads_.lacks();
    if (memory_.vanished() || (mappings_ && mappings_->empty())) {
      lacks.push_back({"stacks", "the process ended, or started another program, meanwhile"});
    }
    return lacks;
  }

 private:
  // Others hold on to what mappings() has returned.
  std::span<const Mapping> latest_mappings(bool anew) {
    if (anew && !stopped_at_) {
      later_maps_text_ = read_maps();
      later_mappings_ = parse_mappings(later_maps_text_);
    }
    return later_mappings_.empty() ? mappings() : later_mappings_;
  }

  // For either thread.
  void know_facts() {
    std::call_once(facts_known_, [this] { facts_ = read_facts(); });
  }

  ProcessFacts read_facts() const {
    const int directory = proc_.thread.get();
    const std::string link = read_link(directory, "exe");
    Mapping executable;
    executable.set_path(link);
    ProcessFacts facts{
        .pid = static_cast<int32_t>(own_pids_.empty() ? access_.pid : own_pids_.back()),
        .executable = std::string(executable.path),
        .arguments = read_text(directory, "cmdline"),
        .environment = read_text(directory, "environ"),
        .uid = proc_.status.empty() ? access_.uid : number_after(proc_.status, "Uid:"),
        .start_time_us = start_time_us(read_text(proc_.process.get(), "stat")),
        .memory = MemoryCgroup(directory, access_.root_fd).read()};
    facts.memory.resident_bytes = number_after(proc_.status, "VmRSS:") * 1024;
    return facts;
  }

  std::string read_maps() const {
    std::string text = read_text(proc_.thread.get(), "maps");
    if (!text.empty() || lseek(access_.maps_fd, 0, SEEK_SET) != 0) return text;
    auto passed = read_all(access_.maps_fd, kMaxMapsBytes);
    return passed ? *std::move(passed) : text;
  }

  // The kernel loads the program below its libraries.
  std::string_view first_program() {
    const auto all = mappings();
    const auto found = std::ranges::find_if(
        all, [](const Mapping& mapping) { return mapping.executable && mapping.is_file(); });
    return found == all.end() ? std::string_view() : found->path;
  }

  std::string read_environment() {
    std::string environment;
    for (size_t index = 0; access_.environment && index < kMaxVariables; ++index) {
      const auto entry = memory_.read<Address>(access_.environment + index * sizeof(Address));
      if (!entry || !*entry) break;
      environment += memory_.read_string(*entry, kMaxVariableBytes).value_or("") + '\0';
    }
    return environment;
  }

  ProcessAccess access_;
  ProcHandles proc_;
  std::vector<uint64_t> own_pids_;      // in each namespace, the target's own last
  std::deque<std::string> maps_texts_;  // which the paths of mappings point into
  std::optional<std::vector<Mapping>> mappings_;
  std::string later_maps_text_;
  std::vector<Mapping> later_mappings_;
  std::once_flag facts_known_;
  ProcessFacts facts_;
  UniqueFd page_map_;
  LiveMemory memory_;
  MappedFiles files_;
  ThreadList threads_;
  std::optional<LibunwindWalker> libunwind_;
  std::optional<Deadline::Clock::time_point> stopped_at_;
};

}  // namespace

Result<std::unique_ptr<LiveProcess>> LiveProcess::open(const ProcessAccess& access,
                                                       std::unique_ptr<Tracer> tracer) {
  auto handles = open_handles(access);
  if (!handles) return handles.error();
  return std::unique_ptr<LiveProcess>(new Process(access, *std::move(handles), std::move(tracer)));
}

}  // namespace epitaph
