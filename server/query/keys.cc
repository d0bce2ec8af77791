#include "server/query/keys.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <numeric>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/query/syntax.h"

namespace epitaph {
namespace {

constexpr size_t kAnnotationsOffered = 200;

constexpr auto kKeys = std::to_array<Key>({
    {"service", Key::kText, Field::kService, "the service's name"},
    {"release", Key::kText, Field::kRelease, "the service's release"},
    {"host", Key::kText, Field::kHost, "the host's name"},
    {"signal", Key::kSignal, Field::kSignal, "SIGSEGV, segv or 11"},
    {"kind", Key::kChoice, Field::kKind, "how the process died"},
    {"jvm", Key::kVersion, Field::kJvm, "the JVM's version: 21, 17.0.15"},
    {"frame", Key::kFrame, Field::kFunction, "a function or library on the crashed stack"},
    {"module", Key::kModule, Field::kModule, "a library on the crashed stack"},
    {"since", Key::kSince, Field::kTime, "2h, yesterday, 2025-11-19 or RFC 3339"},
    {"until", Key::kUntil, Field::kTime, "up to and including this time or day"},
    {"before", Key::kBefore, Field::kTime, "earlier than this time or day"},
    {"group", Key::kGroup, Field::kGroup, "the start of a group's id"},
    {"state", Key::kState, Field::kGroup, "the state of the group"},
    {"title", Key::kTitle, Field::kGroup, "text in the group's title"},
    {"message", Key::kContains, Field::kMessage, "text in the abort or error message"},
    {"exception", Key::kText, Field::kException, "the type of an uncaught C++ exception"},
    {"thread", Key::kText, Field::kThread, "the crashed thread's name"},
    {"gc", Key::kText, Field::kCollector, "the JVM's garbage collector"},
    {"arch", Key::kText, Field::kArch, "the CPU's architecture"},
    {"cpu", Key::kText, Field::kCpu, "the CPU's model"},
    {"os", Key::kText, Field::kOs, "the operating system"},
    {"kernel", Key::kText, Field::kKernel, "the kernel's release"},
    {"source", Key::kChoice, Field::kSource, "live, core or hs_err"},
    {"id", Key::kId, Field::kTime, "the start of a report's id"},
    {"pid", Key::kPid, Field::kPid, "the process id"},
});

// An annotation of the same name comes before these.
constexpr auto kAliases =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"jdk", "jvm"},
                                                                  {"java", "jvm"},
                                                                  {"jvm_version", "jvm"},
                                                                  {"function", "frame"},
                                                                  {"is", "state"},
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

std::optional<Key> find_key(Snapshot& snapshot, std::string_view name) {
  if (const auto key = find_built_in(name)) return key;
  const bool forced = name.starts_with('@');
  const uint32_t code = snapshot.code(Field::kAnnotation, name.substr(forced));
  // With code zero, this is the field of the keys themselves, which no report has a term of.
  if (code || forced) return Key{name, Key::kText, annotation_field(code), "an annotation"};
  const auto* alias = std::ranges::find(kAliases, name, [](auto& entry) { return entry.first; });
  return alias == kAliases.end() ? std::nullopt : find_built_in(alias->second);
}

std::string annotation_key(std::string_view name) {
  const bool ambiguous = find_built_in(name) || name.starts_with('@');
  return (ambiguous ? "@" : "") + quoted_for_query(name);
}

std::vector<std::string> key_names(Snapshot& snapshot, std::string_view annotation_prefix) {
  std::vector<std::string> names;
  names.reserve(kKeys.size());
  for (const Key& key : kKeys) names.emplace_back(key.name);
  auto codes = snapshot.codes_matching(Field::kAnnotation, {literal_glob(annotation_prefix) + '*'});
  codes.resize(std::min(codes.size(), kAnnotationsOffered));
  for (const uint32_t code : codes) {
    names.push_back(annotation_key(snapshot.value({Field::kAnnotation, code})));
  }
  return names;
}

std::vector<std::string> choices_of(const Key& key) {
  if (key.type == Key::kState) return {"open", "resolved", "ignored", "regressed", "unresolved"};
  if (key.field == Field::kSource) return {"live", "core", "hs_err"};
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
  return fmt::format("unknown key '{}': it is not built in, and no report has such an annotation",
                     name);
}

}  // namespace epitaph
