#include "server/grouping/release_order.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kSeparators = ".-_~:/@ ";
constexpr size_t kNowhere = std::string_view::npos;

// Both schemes put these in the order of the alphabet.
constexpr std::array kPreviews =
    std::to_array<std::string_view>({"alpha", "beta", "canary", "dev", "ea", "milestone", "next",
                                     "nightly", "pre", "preview", "rc", "snapshot"});
constexpr std::array kFinals = std::to_array<std::string_view>({"final", "ga", "release"});

// A number or a word of a version.
struct Part {
  enum Rank {
    kPreview,
    kAbsent,  // past the end of the shorter version
    kServicePack,
    kWord,
    kCommit,
    kNumber,
    kWordOfPreview,  // the "beta" of "alpha.beta", which follows "alpha.1"
  };

  Rank rank = kAbsent;
  size_t digits = 0;  // of a number, which can have any length
  std::string text;

  static Part number(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of('0'), text.size()));
    return {kNumber, text.size(), std::string(text)};
  }
  auto operator<=>(const Part&) const = default;
};

using Parts = std::vector<Part>;

bool is_digit(char c) { return kDigits.find(c) != kNowhere; }
bool has_digit_at(std::string_view text, size_t i) { return i < text.size() && is_digit(text[i]); }

bool is_commit(std::string_view text) {
  return text.size() >= 7 && text.find_first_not_of("0123456789abcdef") == kNowhere &&
         text.find_first_not_of(kDigits) != kNowhere;
}

std::string_view take(std::string_view& text, size_t length) {
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(taken.size());
  return taken;
}

void drop_last_zeros(Parts& parts) {
  while (!parts.empty() && parts.back() == Part::number("0")) parts.pop_back();
}

void add_word(std::string_view word, bool before_number, Parts& parts) {
  if (word == "cr") word = "rc";
  if (before_number && word == "a") word = "alpha";
  if (before_number && word == "b") word = "beta";
  if (before_number && word == "m") word = "milestone";
  if (std::ranges::count(kFinals, word) > 0) return;
  Part::Rank rank = word == "sp" ? Part::kServicePack : Part::kWord;
  if (std::ranges::count(kPreviews, word) > 0) rank = Part::kPreview;
  if (!parts.empty() && parts.back().rank == Part::kPreview && word != "snapshot")
    rank = Part::kWordOfPreview;
  drop_last_zeros(parts);
  parts.push_back({rank, 0, std::string(word)});
}

// "-rc1", ".Final" or "-3-g1a2b3c4", in lower case.
Parts parse_qualifier(std::string_view text) {
  const bool has_tilde = text.starts_with('~');
  Parts parts;
  while (!text.empty()) {
    std::string_view piece = take(text, text.find_first_of(kSeparators));
    take(text, 1);
    if (is_commit(piece.substr(piece.starts_with('g')))) {
      parts.push_back({Part::kCommit, 0, std::string(piece)});
      continue;
    }
    while (!piece.empty()) {
      if (is_digit(piece[0])) {
        parts.push_back(Part::number(take(piece, piece.find_first_not_of(kDigits))));
      } else {
        const std::string_view word = take(piece, piece.find_first_of(kDigits));
        add_word(word, !piece.empty(), parts);
      }
    }
  }
  drop_last_zeros(parts);
  // 3.0.BUILD-SNAPSHOT, 3.0-1a2b3c4-SNAPSHOT and Debian's 3.0~git1 lead up to 3.0.
  const auto starts_with = [&](Part::Rank rank) { return !parts.empty() && parts[0].rank == rank; };
  const bool has_preview = std::ranges::count(parts, Part::kPreview, &Part::rank) > 0;
  if (has_tilde ? !starts_with(Part::kPreview)
                : has_preview && (starts_with(Part::kWord) || starts_with(Part::kCommit))) {
    parts.insert(parts.begin(), {Part::kPreview});
  }
  return parts;
}

// At the first number, unless that is a part of the product's name, as in "s3-gateway-1.2".
size_t start_of_version(std::string_view name) {
  const size_t first = name.find_first_of(kDigits);
  for (size_t start = first; start != kNowhere;) {
    const size_t end = std::min(name.find_first_not_of(kDigits, start), name.size());
    if (start == 0 || (name.substr(end).starts_with('.') && has_digit_at(name, end + 1)))
      return start;
    start = name.find_first_of(kDigits, end);
  }
  return first;
}

struct Version {
  std::string product;  // "checkout-"
  Parts numbers;
  Parts qualifier;

  static std::optional<Version> parse(std::string_view release) {
    // What follows a plus names a build, and has no order.
    const std::string name = lower_case(release.substr(0, release.find('+')));
    const size_t start = start_of_version(name);
    if (start == kNowhere || is_commit(name)) return std::nullopt;
    std::string_view rest = name;
    Version version{std::string(take(rest, start))};
    if (version.product.ends_with('v')) version.product.pop_back();
    while (true) {
      version.numbers.push_back(Part::number(take(rest, rest.find_first_not_of(kDigits))));
      if (!rest.starts_with('.') || !has_digit_at(rest, 1)) break;
      take(rest, 1);
    }
    drop_last_zeros(version.numbers);
    version.qualifier = parse_qualifier(rest);
    return version;
  }
};

}  // namespace

std::optional<bool> precedes(std::string_view release, std::string_view other) {
  auto a = Version::parse(release);
  auto b = Version::parse(other);
  if (!a || !b || a->product != b->product) return std::nullopt;
  if (a->numbers != b->numbers) return a->numbers < b->numbers;
  const size_t length = std::max(a->qualifier.size(), b->qualifier.size());
  a->qualifier.resize(length);
  b->qualifier.resize(length);
  const auto [ours, theirs] = std::ranges::mismatch(a->qualifier, b->qualifier);
  if (ours == a->qualifier.end()) return false;
  if (ours->rank == Part::kCommit && theirs->rank == Part::kCommit) return std::nullopt;
  return *ours < *theirs;
}

}  // namespace epitaph
