#include "server/query/keys.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <numeric>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/cause/cause.h"
#include "server/query/syntax.h"

namespace epitaph {
namespace {

constexpr size_t kAnnotationsOffered = 200;

constexpr auto kKeys = std::to_array<Key>({
    {"service", Key::kText, "the service's name", Field::kService},
    {"release", Key::kText, "the service's release", Field::kRelease},
    {"host", Key::kText, "the host's name", Field::kHost},
    {"signal", Key::kSignal, "SIGSEGV, segv or 11", Field::kSignal},
    {"kind", Key::kChoice, "how the process died", Field::kKind},
    {"jvm", Key::kVersion, "the JVM's version: 21, 17.0.15", Field::kJvm},
    {"frame", Key::kFrame, "a function or library on the crashed stack"},
    {"module", Key::kModule, "a library on the crashed stack"},
    {"since", Key::kSince, "2h, yesterday, 2025-11-19 or RFC 3339"},
    {"until", Key::kUntil, "up to and including this time or day"},
    {"before", Key::kBefore, "earlier than this time or day"},
    {"group", Key::kGroup, "the start of a group's id"},
    {"state", Key::kState, "the state of the group"},
    {"first_release", Key::kFirstRelease, "the release in which the group was first seen"},
    {"group_owner", Key::kOwner, "who owns the group"},
    {"cause", Key::kChoice, "the likely cause: null_dereference", Field::kCause},
    {"title", Key::kTitle, "text in the group's title"},
    {"message", Key::kContains, "text in the abort or error message", Field::kMessage},
    {"exception", Key::kText, "the type of an uncaught C++ exception", Field::kException},
    {"thread", Key::kText, "the crashed thread's name", Field::kThread},
    {"gc", Key::kText, "the JVM's garbage collector", Field::kCollector},
    {"arch", Key::kText, "the CPU's architecture", Field::kArch},
    {"cpu", Key::kText, "the CPU's model", Field::kCpu},
    {"os", Key::kText, "the operating system", Field::kOs},
    {"kernel", Key::kText, "the kernel's release", Field::kKernel},
    {"pod", Key::kText, "the Kubernetes pod", Field::kPod},
    {"namespace", Key::kText, "the pod's namespace", Field::kNamespace},
    {"node", Key::kText, "the pod's node", Field::kNode},
    {"source", Key::kChoice, "live, core or hs_err", Field::kSource},
    {"id", Key::kId, "the start of a report's id"},
    {"pid", Key::kPid, "the process id"},
});

// An annotation of the same name comes before these.
constexpr auto kAliases =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"jdk", "jvm"},
                                                                  {"java", "jvm"},
                                                                  {"jvm_version", "jvm"},
                                                                  {"function", "frame"},
                                                                  {"is", "state"},
                                                                  {"owner", "group_owner"},
                                                                  {"after", "since"}});

std::optional<Key> find_built_in(std::string_view name) {
  const auto* key = std::ranges::find(kKeys, name, &Key::name);
  return key == kKeys.end() ? std::nullopt : std::optional(*key);
}

// Insertions, deletions, replacements and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::span<const Key> built_in_keys() { return kKeys; }

std::string Key::stored_name() const {
  if (type != kAnnotation) return std::string(name);
  return '@' + annotation_search_key(name.substr(name.starts_with('@')));
}

std::optional<Key> find_key(Reader& reader, std::string_view name) {
  if (const auto key = find_built_in(name)) return key;
  if (name.starts_with('@') || reader.has_annotation_key(annotation_search_key(name))) {
    return Key{name, Key::kAnnotation, "an annotation"};
  }
  const auto* alias = std::ranges::find(kAliases, name, [](auto& entry) { return entry.first; });
  return alias == kAliases.end() ? std::nullopt : find_built_in(alias->second);
}

std::string term_for(Key::Type type, std::string_view key, std::string_view value) {
  const bool is_loose = type == Key::kVersion || type == Key::kContains;
  return fmt::format("{}{}{}", key, is_loose ? "==" : ":", quoted_for_query(value));
}

std::string annotation_key(std::string_view name) {
  const bool ambiguous = find_built_in(name) || name.starts_with('@');
  return (ambiguous ? "@" : "") + quoted_for_query(name);
}

std::vector<std::string> key_names(Reader& reader, std::string_view annotation_prefix) {
  std::vector<std::string> names;
  names.reserve(kKeys.size());
  for (const Key& key : kKeys) names.emplace_back(key.name);
  for (const std::string& name : reader.annotation_keys(annotation_prefix, kAnnotationsOffered)) {
    names.push_back(annotation_key(name));
  }
  return names;
}

std::vector<std::string> choices_of(const Key& key) {
  if (key.type == Key::kState) {
    return {"open", "resolved", "ignored", "regressed", "unresolved", "new"};
  }
  if (key.field == Field::kSource) return {"live", "core", "hs_err"};
  if (key.field == Field::kCause) return {kCauseNames.begin(), kCauseNames.end()};
  std::vector<std::string> choices;
  if (key.field == Field::kKind) {
    for (int kind = 1; kind <= v1::Report::Kind_MAX; ++kind) {
      choices.push_back(kind_name(static_cast<v1::Report::Kind>(kind)));
    }
  } else if (key.field == Field::kSignal) {
    for (int number = 1; sigabbrev_np(number); ++number) {
      choices.push_back(std::string("SIG") + sigabbrev_np(number));
    }
  }
  return choices;
}

std::string nearest(std::string_view typed, std::span<const std::string> candidates) {
  constexpr size_t kLongest = 64;
  const std::string lower = lower_case(typed);
  std::string best;
  size_t best_distance = lower.size() / 3 + 1;
  for (const std::string& candidate : candidates) {
    if (std::max(candidate.size(), lower.size()) > kLongest) continue;
    const std::string other = lower_case(candidate);
    const bool shares_start = std::min(lower.size(), other.size()) >= 3 &&
                              (other.starts_with(lower) || lower.starts_with(other));
    const size_t distance = shares_start ? 1 : edit_distance(lower, other);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string unknown_key_message(std::string_view name, std::string_view suggestion) {
  if (!suggestion.empty()) {
    return fmt::format("unknown key '{}'; did you mean '{}'?", name, suggestion);
  }
  return fmt::format(
      "unknown key '{}': it is not built in, and no report has such an annotation. In quotes it "
      "would be text",
      name);
}

}  // namespace epitaph
