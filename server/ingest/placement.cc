#include "server/ingest/placement.h"

#include <algorithm>
#include <cstring>

#include "schema/text/text.h"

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

struct Version {
  std::string_view prefix;  // "checkout-"
  std::string numbers;      // "1.10.0"
  std::string suffix;       // "-rc1"

  static std::optional<Version> parse(std::string_view name) {
    const size_t start = std::min(name.find_first_of("0123456789"), name.size());
    const size_t end = std::min(name.find_first_not_of("0123456789.", start), name.size());
    Version version{name.substr(0, start), std::string(name.substr(start, end - start)),
                    lower_case(name.substr(end, name.find('+', end) - end))};
    const bool like_commit =
        name.size() >= 7 && name.find_first_not_of("0123456789abcdef") == name.npos;
    const bool numeric = start == 0 && end == name.size();
    if (version.numbers.empty() || (like_commit && !numeric)) return std::nullopt;
    if (version.prefix.ends_with('v')) version.prefix.remove_suffix(1);
    while (version.numbers.ends_with(".0")) version.numbers.resize(version.numbers.size() - 2);
    return version;
  }

  bool is_preview() const {
    return std::ranges::any_of(
        std::initializer_list<const char*>{"alpha", "beta", "rc", "pre", "dev", "snapshot", "~"},
        [&](const char* mark) { return suffix.find(mark) != suffix.npos; });
  }
};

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
  if (const auto older = precedes(release, group.resolved_in)) return !*older;
  return later && reader.release_known_since(release).value_or(INT64_MAX) > group.state_time_us;
}

std::optional<bool> precedes(std::string_view release, std::string_view other) {
  const auto a = Version::parse(release);
  const auto b = Version::parse(other);
  if (!a || !b || a->prefix != b->prefix) return std::nullopt;
  if (a->numbers != b->numbers) return strverscmp(a->numbers.c_str(), b->numbers.c_str()) < 0;
  if (a->is_preview() != b->is_preview()) return a->is_preview();
  return strverscmp(a->suffix.c_str(), b->suffix.c_str()) < 0;
}

}  // namespace epitaph
