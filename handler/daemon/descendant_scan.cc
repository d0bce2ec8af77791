#include "handler/daemon/descendant_scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "handler/daemon/process_table.h"
#include "handler/live/proc_files.h"
#include "handler/target/mapping.h"

namespace epitaph {
namespace {

// A program loads the client, and a JVM says hello, a moment after the exec.
constexpr int kScansOfANewProgram = 3;

void add_children(int directory, std::deque<pid_t>& pids) {
  const UniqueFd tasks = open_directory(directory, "task");
  for (const pid_t tid : list_numbers(tasks.get())) {
    for (const uint64_t pid : numbers_in(read_text(tasks.get(), fmt::format("{}/children", tid)))) {
      pids.push_back(static_cast<pid_t>(pid));
    }
  }
}

// Whether the kernel and the loader have come far enough to show that a library is absent. The
// kernel maps the vDSO last, and the loader maps libc after any preloaded library.
bool is_loaded(std::string_view maps) {
  const auto has = [&](std::string_view text) { return maps.find(text) != maps.npos; };
  const bool has_loader = has("/ld-linux") || has("/ld64.so") || has("/ld-2.");
  return has("[vdso]") && has("[stack]") && (!has_loader || has("/libc.so") || has("/libc-2."));
}

void read_maps(int directory, const ScanRequest& request, Descendant& descendant) {
  const std::string maps = read_text(directory, "maps");
  // What we may not read, or caught in an exec, is taken to have inherited the client.
  descendant.has_client = !is_loaded(maps);
  descendant.is_worker = false;
  for (const Mapping& mapping : parse_mappings(maps)) {
    descendant.has_client |= mapping.path.ends_with("/libepitaph.so");
    if (mapping.path.starts_with("/memfd:epitaph")) {
      descendant.has_client = true;
      const bool is_services = std::ranges::count(request.regions, mapping.inode) > 0;
      descendant.is_worker |= is_services;
      descendant.is_client |= !is_services;
    }
  }
}

}  // namespace

ScanResult scan_descendants(const ScanRequest& request) {
  const int procfs = request.procfs->get();
  std::deque<pid_t> pids(request.forked.begin(), request.forked.end());
  for (const auto& [pid, known] : request.known) pids.push_front(pid);
  const UniqueFd service = open_directory(procfs, std::to_string(request.service));
  const bool service_lives = start_tick(service.get()) == request.service_start_tick;
  if (service_lives) add_children(service.get(), pids);

  ScanResult result;
  std::map<pid_t, pid_t> parents;
  for (; !pids.empty() && result.found.size() < request.most; pids.pop_front()) {
    const pid_t pid = pids.front();
    if (pid == request.service || result.found.contains(pid)) continue;
    UniqueFd directory = open_directory(procfs, std::to_string(pid));
    const ProcessStat stat = stat_of(directory.get());
    const auto known = request.known.find(pid);
    const bool is_known = known != request.known.end();
    if (stat.start_tick == 0 || stat.start_tick < request.service_start_tick ||
        (is_known ? stat.start_tick != known->second.start_tick : stat.is_zombie)) {
      continue;
    }

    ScanResult::Found& found = result.found[pid];
    Descendant& descendant = found.descendant;
    if (is_known) descendant = known->second;
    descendant.is_zombie = stat.is_zombie;
    if (stat.is_zombie) continue;
    if (stat.name != descendant.name)
      descendant = {.start_tick = stat.start_tick, .name = stat.name};
    descendant.group = stat.group;
    parents[pid] = stat.parent;
    const bool is_new = ++descendant.scans <= kScansOfANewProgram;
    if (is_new) read_maps(directory.get(), request, descendant);
    if (descendant.is_client) continue;
    add_children(directory.get(), pids);
    if (!is_new) continue;
    found.observation = observe(directory.get(), request.root->get(), request.service_uid);
    found.directory = std::move(directory);
  }
  for (const auto& [pid, parent] : parents) {
    result.found[pid].descendant.is_orphan = parent != request.service && !parents.contains(parent);
  }
  return result;
}

}  // namespace epitaph
