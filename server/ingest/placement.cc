#include "server/ingest/placement.h"

#include <algorithm>

#include "schema/text/text.h"
#include "server/grouping/release_order.h"

namespace epitaph {
namespace {

void name_after(const Signature& signature, GroupRecord& group) {
  group.title = for_terminal(signature.title);
  group.signature.clear();
  for (const std::string& part : signature.parts) group.signature += for_terminal(part) + '\n';
  group.captured = !signature.from_log;
}

// The groups that imported logs with these hashes have made, and that no capture has joined since.
// Each comes once, the likeliest first.
std::vector<uint32_t> groups_of_logs(Edit& edit, std::span<const uint64_t> log_hashes,
                                     const std::map<uint64_t, uint32_t>& taken) {
  std::vector<uint32_t> numbers;
  for (const uint64_t hash : log_hashes) {
    const auto found = taken.find(hash);
    if (found == taken.end() || edit.known_group(found->second).captured) continue;
    if (std::ranges::count(numbers, found->second) == 0) numbers.push_back(found->second);
  }
  return numbers;
}

}  // namespace

Placement place(Edit& edit, const Signature& signature) {
  auto known = edit.known_signature(signature.shape);
  if (!known && signature.loose_hash) known = edit.group_with_signature(*signature.loose_hash);
  if (known) return {edit.known_group(*known), false};
  if (edit.take_turn()) return place(edit, signature);

  const auto log_hashes = signature.log_hashes ? signature.log_hashes() : std::vector<uint64_t>();
  const auto taken = edit.groups_with_signatures(log_hashes);
  const auto of_logs = groups_of_logs(edit, log_hashes, taken);
  known = edit.group_with_signature(signature.hash);
  const bool is_new = !known && of_logs.empty();
  if (!known) {
    GroupRecord& named = is_new ? edit.add_group({.id = fmt::format("{:016x}", signature.hash)})
                                : edit.edit_group(of_logs[0]);
    name_after(signature, named);
    known = named.number;
  }
  const uint32_t number = *known;
  edit.set_signature(signature.hash, number);
  edit.set_signature(signature.shape, number);
  if (signature.loose_hash) edit.set_signature(*signature.loose_hash, number);
  for (const uint32_t other : of_logs) {
    if (other != number) edit.merge_group(other, number);
  }
  for (const uint64_t hash : log_hashes) {
    if (!taken.contains(hash)) edit.set_signature(hash, number);
  }
  return {edit.known_group(number), is_new};
}

uint32_t place_again(Edit& edit, const Signature& signature, uint32_t old_group) {
  const auto [placed, is_new] = place(edit, signature);
  if (is_new) {
    const GroupRecord& old = edit.known_group(old_group);
    GroupRecord& group = edit.edit_group(placed.number);
    group.state = old.state;
    group.state_time_us = old.state_time_us;
    group.resolved_in = old.resolved_in;
    group.known_releases = old.known_releases;
  }
  return placed.number;
}

bool is_regression(Snapshot& snapshot, const GroupRecord& group, const ReportRecord& report) {
  if (group.state != GroupState::kResolved) return false;
  const bool later = report.time_us > group.state_time_us;
  const uint32_t code = report.code(Field::kRelease);
  if (group.resolved_in.empty() || code == 0) return later;
  const std::string release = snapshot.value({Field::kRelease, code});
  if (release == group.resolved_in) return true;
  if (const auto older = precedes(release, group.resolved_in)) return !*older;
  return later && code > group.known_releases;
}

}  // namespace epitaph
