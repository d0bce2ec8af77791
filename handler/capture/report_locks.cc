#include "handler/capture/report_locks.h"

#include <fmt/core.h>

#include <algorithm>

#include "epitaph/v1/report.pb.h"
#include "handler/symbols/variable_names.h"
#include "schema/fields/missing.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMaxUnmounted = 1000;
// Each name takes a pass over a symbol table.
constexpr size_t kMaxNamedMutexes = 64;

}  // namespace

ReportLocks::ReportLocks(LockGraph graph)
    : graph_(std::move(graph)), cycles_(find_cycles(graph_.waits)) {
  for (const LockWait& wait : graph_.waits) waits_.emplace(wait.tid, &wait);
  std::erase_if(cycles_, [&](const LockCycle& cycle) {
    return !std::ranges::all_of(cycle, [&](int32_t tid) { return list(tid); });
  });
  for (const LockWait& wait : graph_.waits) {
    if (wait.owner) list(*wait.owner);
  }
}

// False when there is no room for the thread.
bool ReportLocks::list(int32_t tid) {
  if (tid >= 0 || unmounted_.contains(tid)) return true;
  if (unmounted_.size() == kMaxUnmounted) {
    too_many_unmounted_ = true;
    return false;
  }
  unmounted_[tid].tid = tid;
  return true;
}

std::vector<const Thread*> ReportLocks::order(std::span<const Thread* const> threads,
                                              const Thread* crashed) const {
  std::vector<const Thread*> all(threads.begin(), threads.end());
  for (const auto& [tid, thread] : unmounted_) all.push_back(&thread);
  if (cycles_.empty()) return all;

  std::unordered_map<int32_t, size_t> places;
  if (crashed) places.emplace(crashed->tid, 0);
  for (const LockCycle& cycle : cycles_) {
    for (const int32_t tid : cycle) places.emplace(tid, places.size());
  }
  std::ranges::stable_sort(all, {}, [&](const Thread* thread) {
    const auto place = places.find(thread->tid);
    return place == places.end() ? places.size() : place->second;
  });
  return all;
}

void ReportLocks::add_wait(v1::Thread& thread) const {
  const auto found = waits_.find(thread.tid());
  if (found == waits_.end()) return;
  const LockWait& wait = *found->second;
  v1::Wait& out = *thread.mutable_waits_for();
  out.set_kind(static_cast<v1::Wait::Kind>(wait.kind));
  out.set_lock(valid_utf8(wait.lock));
  out.set_address(wait.address.value());
  if (wait.owner && (*wait.owner >= 0 || unmounted_.contains(*wait.owner))) {
    out.set_owner_tid(*wait.owner);
  }
}

void ReportLocks::add_deadlocks(v1::Report& report) const {
  for (const LockCycle& cycle : cycles_) {
    report.add_deadlocks()->mutable_tids()->Add(cycle.begin(), cycle.end());
  }
  if (!graph_.shortfall.empty()) add_missing(report, "some locks", graph_.shortfall);
  if (too_many_unmounted_) {
    add_missing(report, "some virtual threads that hold locks",
                fmt::format("a report lists {} at most", kMaxUnmounted));
  }
}

void ReportLocks::hold_modules(Modules& modules) const {
  for (const LockWait& wait : graph_.waits) {
    if (wait.kind != LockWait::Kind::kMutex) continue;
    if (const Module* module = modules.find(wait.address)) modules.hold(*module);
  }
}

void ReportLocks::name_mutexes(Modules& modules, v1::Report& report) {
  std::unordered_map<Address, std::string> names;
  for (v1::Thread& thread : *report.mutable_threads()) {
    if (thread.waits_for().kind() != v1::Wait::MUTEX) continue;
    const Address address(thread.waits_for().address());
    const Module* module = modules.find(address);
    if (!module) continue;
    const auto [name, added] = names.try_emplace(address);
    const ElfFile* file =
        added && names.size() <= kMaxNamedMutexes ? modules.file(*module) : nullptr;
    if (file) name->second = valid_utf8(variable_name(*file, address.value() - module->load_bias));
    thread.mutable_waits_for()->set_lock(name->second);
  }
}

}  // namespace epitaph
