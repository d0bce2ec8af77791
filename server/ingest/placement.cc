#include "server/ingest/placement.h"

#include <algorithm>

#include "schema/text/text.h"
#include "server/grouping/release_order.h"

namespace epitaph {
namespace {

GroupRecord named_after(const Signature& signature, GroupRecord group) {
  group.title = for_terminal(signature.title);
  group.signature.clear();
  for (const std::string& part : signature.parts) group.signature += for_terminal(part) + '\n';
  group.captured = !signature.from_log;
  return group;
}

// The groups that imported logs with these hashes have made, and that no capture has joined since.
// Each comes once, the likeliest first.
std::vector<const GroupRecord*> groups_of_logs(Writer& writer,
                                               const std::vector<uint64_t>& hashes) {
  writer.load_signatures(hashes);
  std::vector<const GroupRecord*> groups;
  for (const uint64_t hash : hashes) {
    const GroupRecord* group = writer.group_with_signature(hash);
    if (group && !group->captured && std::ranges::count(groups, group) == 0)
      groups.push_back(group);
  }
  return groups;
}

}  // namespace

Placement place(Writer& writer, const Signature& signature) {
  const GroupRecord* group = writer.group_with_signature(signature.shape);
  if (!group && signature.loose_hash) group = writer.group_with_signature(*signature.loose_hash);
  if (group) return {*group, false};

  std::vector<uint64_t> hashes =
      signature.log_hashes ? signature.log_hashes() : std::vector<uint64_t>();
  const auto of_logs = groups_of_logs(writer, hashes);
  const std::string id = fmt::format("{:016x}", signature.hash);
  group = writer.group_with_signature(signature.hash);
  if (!group) group = writer.group(id);
  const bool is_new = !group && of_logs.empty();
  if (is_new) {
    group = &writer.add_group(named_after(signature, {.id = id}));
  } else if (!group) {
    group = of_logs[0];
    writer.rename_group(named_after(signature, *group));
  }
  for (const GroupRecord* other : of_logs) {
    if (other != group) writer.merge_group(other->id, group->id);
  }
  hashes.insert(hashes.end(), {signature.hash, signature.shape});
  if (signature.loose_hash) hashes.push_back(*signature.loose_hash);
  for (const uint64_t hash : hashes) writer.add_signature(hash, group->id);
  return {*group, is_new};
}

const GroupRecord& place_again(Writer& writer, const Signature& signature,
                               const std::string& old_group) {
  const auto [placed, is_new] = place(writer, signature);
  if (const GroupRecord* old = is_new ? writer.group(old_group) : nullptr) {
    GroupRecord changed = placed;
    changed.state = old->state;
    changed.state_time_us = old->state_time_us;
    changed.resolved_in = old->resolved_in;
    changed.ignored_until_us = old->ignored_until_us;
    writer.set_group_state(changed);
  }
  return placed;
}

bool is_regression(Reader& reader, const GroupRecord& group, const ReportRecord& report) {
  if (group.state != GroupState::kResolved) return false;
  const bool later = report.time_us > group.state_time_us;
  const std::string& release = report[Field::kRelease];
  if (group.resolved_in.empty() || release.empty()) return later;
  if (release == group.resolved_in) return true;
  // A service that is new to the group numbers its releases in its own way, and has had no fix.
  if (!reader.had_service_or_release(group.id, report, group.state_time_us)) return later;
  if (const auto older = precedes(release, group.resolved_in)) return !*older;
  return later && reader.release_known_since(release).value_or(INT64_MAX) > group.state_time_us;
}

}  // namespace epitaph
