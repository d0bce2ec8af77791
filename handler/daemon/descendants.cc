#include "handler/daemon/descendants.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>

#include "handler/daemon/process_table.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

// A child that ends sooner was not kept, and costs nothing.
constexpr milliseconds kFirstLook = 100ms;
constexpr milliseconds kLongestInterval = 5s;
// A parent tells of a death just after it has reaped the child.
constexpr milliseconds kParentsTime = 20ms;
constexpr int kMostUrgentLooks = 10;
constexpr milliseconds kScanTime = 2s;
// Scans of a service with thousands of threads take at most this share of a core.
constexpr int kIdleTimePerScan = 200;
// Forks of the service's earlier programs go on writing to those regions.
constexpr size_t kMostRegions = 4;
constexpr size_t kMostHelpers = 256;

}  // namespace

Descendants::Descendants(const Owner& owner, Client& service)
    : owner_(owner),
      request_{.procfs = std::make_shared<UniqueFd>(service.take_procfs()),
               .root = shared_copy(service.subject().descriptor(handoff::kRoot)),
               .service = service.subject().facts.pid},
      shares_our_pids_(service.sender_pid() == request_.service) {
  follow(service);
}

void Descendants::follow(Client& service) {
  service.take_procfs();
  has_ended_ = false;
  if (regions_.size() == kMostRegions) {
    read_rings();
    regions_.erase(regions_.begin());
    request_.regions.erase(request_.regions.begin());
  }
  struct stat region = {};
  fstat(service.subject().descriptor(handoff::kRegion), &region);
  request_.regions.push_back(region.st_ino);
  regions_.push_back(service.shared_region());
}

void Descendants::learn(const Client& service) {
  const Subject& subject = service.subject();
  if (service.start_tick() != 0) request_.service_start_tick = service.start_tick();
  request_.service_uid = subject.identity.uid;
  identity_ = {.uid = subject.identity.uid, .gid = subject.identity.gid};
  service_label_ = subject.service;
  release_label_ = subject.release;
}

void Descendants::look_soon() {
  interval_ = std::max(kFirstLook, least_interval_);
  look_in(interval_);
}

void Descendants::service_ended() {
  has_ended_ = true;
  urgent_looks_ = 0;
  is_urgent_ = read_rings() || !helpers_.empty();
  interval_ = kFirstLook;
  if (is_urgent_) look_in(0ms);
}

void Descendants::look_in(milliseconds delay) {
  if (scanning_ || (next_look_ && next_look_->left() <= delay)) return;
  next_look_ = Deadline::after(delay);
  timer_ = owner_.loop.after(delay, [this] { look(); });
}

// Returns whether there are children that no scan has seen.
bool Descendants::read_rings() {
  bool more = false;
  for (const auto& region : regions_) {
    const ChildNews news = region->take_child_news();
    more |= news.has_more;
    request_.forked.insert(request_.forked.end(), news.forked.begin(), news.forked.end());
    for (const auto& [pid, signal] : news.killed) {
      if (const auto helper = helpers_.find(pid); helper != helpers_.end()) {
        helper->second.parents_signal = signal;
      }
    }
  }
  return more || !request_.forked.empty();
}

void Descendants::look() {
  next_look_.reset();
  read_rings();
  ScanRequest request = request_;
  request_.forked.clear();
  request.most = std::min(helpers_.size() + owner_.room(), kMostHelpers);
  for (const auto& [pid, helper] : helpers_) request.known[pid] = helper.descendant;
  const auto start = Deadline::Clock::now();
  scanning_ = owner_.loop.in_background(
      [request = std::move(request)] { return scan_descendants(request); },
      [this, start](ScanResult result) {
        const auto idle = (Deadline::Clock::now() - start) * kIdleTimePerScan;
        least_interval_ = std::min(std::chrono::ceil<milliseconds>(idle), kLongestInterval);
        take(std::move(result));
      });
  // It stays pending, but nobody waits for it.
  timer_ = owner_.loop.after(kScanTime, [this] {
    scanning_.reset();
    is_urgent_ = false;
    look_in(kLongestInterval);
  });
}

void Descendants::take(ScanResult result) {
  scanning_.reset();
  timer_.reset();
  for (auto& [pid, found] : result.found) watch(pid, helpers_[pid], found);
  // A fork that has ended since may have left a child of its own.
  const bool unseen_forks = read_rings();
  const bool awaits_parent = forget_the_dead(result);
  is_urgent_ = awaits_parent || (has_ended_ && unseen_forks && ++urgent_looks_ < kMostUrgentLooks);
  if (is_urgent_) return look_in(awaits_parent ? kParentsTime : 1ms);
  if (!helpers_.empty() || unseen_forks) look_in(std::max(interval_, least_interval_));
  interval_ = std::min(2 * interval_, kLongestInterval);
}

// Returns whether one of them is kept for what its parent may yet say.
bool Descendants::forget_the_dead(const ScanResult& result) {
  bool awaits_parent = false;
  for (auto entry = helpers_.begin(); entry != helpers_.end();) {
    Helper& helper = entry->second;
    const bool is_gone =
        !result.found.contains(entry->first) || (helper.descendant.is_zombie && has_ended_);
    const bool exited = helper.wait_status && !WIFSIGNALED(*helper.wait_status);
    if (helper.parents_signal != 0 || (is_gone && (exited || helper.was_missing))) {
      if (helper.client && helper.client->hang_watch) helper.client->hang_watch->stop();
      judge(helper);
      entry = helpers_.erase(entry);
      continue;
    }
    helper.was_missing = is_gone;
    awaits_parent |= is_gone;
    ++entry;
  }
  return awaits_parent;
}

void Descendants::watch(pid_t pid, Helper& helper, ScanResult::Found& found) {
  helper.descendant = std::move(found.descendant);
  if (!helper.client && (found.observation || helper.descendant.is_client)) {
    Subject subject = {.identity = identity_,
                       .facts = {.pid = pid, .uid = identity_.uid},
                       .service = service_label_,
                       .release = release_label_};
    subject.descriptors[handoff::kProc] = std::move(found.directory);
    if (shares_our_pids_) subject.descriptors[handoff::kPidfd] = open_pidfd(pid);
    helper.client = std::make_shared<Client>(std::move(subject));
    helper.client->origin = regions_.back()->origin();
    helper.end = owner_.loop.while_readable(helper.client->pidfd(), [this, &helper] {
      helper.end.reset();
      helper.wait_status = helper.client->wait_status();
      look_in(kParentsTime);
    });
  }
  if (!found.observation) return;
  helper.client->learn(std::move(*found.observation));
  owner_.found(helper.client);
}

void Descendants::judge(const Helper& helper) const {
  if (!helper.client || helper.descendant.is_client) return;
  const int status = helper.wait_status.value_or(helper.client->wait_status().value_or(0));
  const int signal = helper.parents_signal != 0 ? helper.parents_signal
                     : WIFSIGNALED(status)      ? WTERMSIG(status)
                                                : 0;
  if (signal == 0) return;
  const bool is_worker = helper.descendant.is_worker;
  owner_.killed(helper.client, helper.descendant.group,
                {.signal = signal,
                 .seen_by_parent = helper.parents_signal != 0,
                 .is_worker = is_worker,
                 .is_daemon = is_worker && helper.descendant.is_orphan,
                 .has_client = helper.descendant.has_client});
}

bool Descendants::has_clients() const {
  return std::ranges::any_of(helpers_, [](const auto& entry) {
    const Descendant& descendant = entry.second.descendant;
    return descendant.has_client && !descendant.is_client && !descendant.is_zombie;
  });
}

Client* Descendants::eldest_daemon() const {
  const Helper* eldest = nullptr;
  for (const auto& [pid, helper] : helpers_) {
    const Descendant& one = helper.descendant;
    if (!one.is_worker || !one.is_orphan || one.is_client || one.is_zombie) continue;
    if (!eldest || one.start_tick < eldest->descendant.start_tick) eldest = &helper;
  }
  return eldest ? eldest->client.get() : nullptr;
}

void Descendants::for_each(const std::function<void(Client&)>& visit) const {
  for (const auto& [pid, helper] : helpers_) {
    if (helper.client) visit(*helper.client);
  }
}

}  // namespace epitaph
