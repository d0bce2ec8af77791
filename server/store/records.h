// What the store holds about a report and about a group. Every number here is stored: keep them.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace epitaph {

inline constexpr int64_t kSecondUs = 1'000'000;
inline constexpr int64_t kDayUs = 86'400 * kSecondUs;

inline int64_t now_us() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

// Something that a report has at most one of. Zero, as a value, means that it has none.
enum class Field : uint32_t {
  // Numbers.
  kTime = 0,
  kWeight = 1,  // the crashes that the report stands for; zero once it is deleted
  kGroup = 2,
  kStored = 3,  // 1 until the body expires
  kPid = 4,
  kCapturedProcess = 5,  // see ingest/twins.h
  // Roll-ups use 6 and 7.
  // Codes of terms.
  kService = 8,
  kRelease = 9,
  kHost = 10,
  kKind = 11,
  kSignal = 12,
  kJvm = 13,
  kCollector = 14,
  kArch = 15,
  kOs = 16,
  kKernel = 17,
  kCpu = 18,
  kThread = 19,
  kSource = 20,
  kMessage = 21,
  kException = 22,
  // Codes of sets, which have no column for their members.
  kStack = 32,
  kFunction = 33,  // in a kStack
  kModule = 34,    // in a kStack
  kBuilds = 35,
  kBuild = 36,  // in a kBuilds: the build id of a module whose frames lack lines
  // The term with code N names the annotation whose field is kAnnotation + N.
  kAnnotation = 64,
};

inline Field annotation_field(uint32_t key_code) {
  return static_cast<Field>(static_cast<uint32_t>(Field::kAnnotation) + key_code);
}

inline uint32_t annotation_key_code(Field field) {
  return static_cast<uint32_t>(field) - static_cast<uint32_t>(Field::kAnnotation);
}

// Whether the field's values are the codes of terms that stand for text.
inline bool is_text(Field field) {
  return (field >= Field::kService && field < Field::kStack) || field > Field::kAnnotation;
}

// Longer values are cut.
inline constexpr size_t kMaxTermBytes = 1024;

struct Term {
  Field field;
  uint32_t code;

  auto operator<=>(const Term&) const = default;
};

// Terms are stored as they lie in memory. The result refers to them.
inline std::string_view pack_terms(const std::vector<Term>& terms) {
  return {reinterpret_cast<const char*>(terms.data()), terms.size() * sizeof(Term)};
}

inline std::vector<Term> unpack_terms(std::string_view packed) {
  std::vector<Term> terms(packed.size() / sizeof(Term));
  packed.copy(reinterpret_cast<char*>(terms.data()), terms.size() * sizeof(Term));
  return terms;
}

struct ReportRecord {
  int64_t sequence = 0;  // see shards.h; never used again
  std::string id;
  int64_t time_us = 0;
  uint32_t weight = 1;
  uint32_t group = 0;
  bool stored = true;
  std::vector<Term> terms;

  uint32_t code(Field field) const {
    const auto found = std::ranges::find(terms, field, &Term::field);
    return found == terms.end() ? 0 : found->code;
  }
  bool operator==(const ReportRecord&) const = default;
};

// The values are those of Group.State in query.proto.
enum class GroupState { kOpen = 1, kResolved = 2, kIgnored = 3, kRegressed = 4 };

struct GroupRecord {
  uint32_t number = 0;
  std::string id;
  std::string title;
  std::string signature;  // one part a line
  bool captured = false;  // not made from imported logs alone
  GroupState state = GroupState::kOpen;
  int64_t state_time_us = 0;
  std::string resolved_in;
  uint32_t known_releases = 0;  // the highest code of a release when it was resolved
  uint64_t total = 0;
  int64_t first_us = 0;
  int64_t last_us = 0;
};

}  // namespace epitaph
