#include "handler/daemon/oom_watch.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <array>
#include <tuple>
#include <vector>

#include "schema/base/files.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// Version 1 tells us before the kill, and in between the kernel writes its log. Version 2 also
// tells of each time that the limit is reached, which this keeps to a slow pace.
constexpr auto kLookInterval = 50ms;
constexpr int kLooks = 20;
// Version 1 does not tell of a kill for the whole host's memory, and when it is mounted read-only
// it tells of none. A count that has risen at an unknown time would prove nothing.
constexpr auto kPollWhenTold = 1000ms;
constexpr auto kPollWhenNotTold = 200ms;

UniqueFd open_notifier(const MemoryCgroup& cgroup) {
  const auto open = [&](const char* name, int mode) {
    return UniqueFd(openat(cgroup.directory(), name, mode | O_CLOEXEC));
  };
  if (!cgroup.version1()) return open("memory.events", O_RDONLY);
  UniqueFd events(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  const UniqueFd subject = open("memory.oom_control", O_RDONLY);
  const UniqueFd control = open("cgroup.event_control", O_WRONLY);
  if (!write_all(control.get(), fmt::format("{} {}", events.get(), subject.get()))) events.reset();
  return events;
}

}  // namespace

class OomWatch::Cgroup {
 public:
  Cgroup(EventLoop& loop, const MemoryCgroup& cgroup)
      : loop_(loop),
        version1_(cgroup.version1()),
        counted_(cgroup.read().cgroup_oom_kills),
        notifier_(open_notifier(cgroup)) {
    acknowledge();
    listen();
  }

  void add(const std::shared_ptr<Client>& client) {
    std::erase_if(clients_, [](const auto& other) { return other.expired(); });
    clients_.push_back(client);
    if (looks_left_ == 0 && client->may_be_oom_victim(client->memory())) begin_looking();
  }

 private:
  void listen() {
    const auto woken = [this] { begin_looking(); };
    wait_ = version1_ ? loop_.while_readable(notifier_.get(), woken)
                      : loop_.while_changed(notifier_.get(), woken);
    if (version1_ || !notifier_) poll_later();
  }

  void poll_later() {
    poll_ = loop_.after(notifier_ ? kPollWhenTold : kPollWhenNotTold,
                        [this] { count() != counted_ ? begin_looking() : poll_later(); });
  }

  uint64_t count() const {
    for (const auto& weak : clients_) {
      if (const auto client = weak.lock()) return client->memory().cgroup_oom_kills;
    }
    return counted_;
  }

  void acknowledge() const {
    std::array<char, 256> ignored;
    lseek(notifier_.get(), 0, SEEK_SET);
    std::ignore = read(notifier_.get(), ignored.data(), ignored.size());
  }

  void begin_looking() {
    acknowledge();
    poll_.reset();
    looks_left_ = kLooks;
    look();
  }

  // A kill is counted just before it is sent, so each count is passed on one look later.
  void look() {
    const uint64_t sent = std::exchange(counted_, count());
    for (const auto& weak : clients_) {
      const auto client = weak.lock();
      if (!client) continue;
      client->note_oom_kills(counted_);
      client->outlive_oom_kills(sent);
    }
    if (--looks_left_ <= 0 && counted_ == sent) {
      looks_left_ = 0;
      return listen();
    }
    looks_left_ = std::max(looks_left_, 1);
    wait_ = loop_.after(kLookInterval, [this] { look(); });
  }

  EventLoop& loop_;
  bool version1_;
  std::vector<std::weak_ptr<Client>> clients_;
  uint64_t counted_;
  int looks_left_ = 0;
  UniqueFd notifier_;
  EventLoop::Wait wait_;
  EventLoop::Wait poll_;
};

void OomWatch::add(const std::shared_ptr<Client>& client) {
  const MemoryCgroup* memory = client->cgroup();
  struct stat status = {};
  if (client->oom_watch || memory == nullptr || fstat(memory->directory(), &status) != 0) return;
  std::erase_if(cgroups_, [](const auto& entry) { return entry.second.expired(); });
  auto cgroup = cgroups_[status.st_ino].lock();
  if (!cgroup) cgroups_[status.st_ino] = cgroup = std::make_shared<Cgroup>(loop_, *memory);
  cgroup->add(client);
  client->oom_watch = std::move(cgroup);
}

}  // namespace epitaph
