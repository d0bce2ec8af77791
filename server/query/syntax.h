// The query language's words: [-][KEY:]VALUE, separated by white space.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/api/status.h"

namespace epitaph {

inline constexpr size_t kMaxQueryBytes = 4096;
inline constexpr size_t kMaxQueryWords = 64;

struct QueryWord {
  bool negated = false;
  std::string key;   // in lower case; empty for free text
  std::string text;  // the value, without its quotes and escapes
  std::string glob;  // the value as a Pattern
  bool has_wildcard = false;
  // Bytes of the query.
  uint32_t start = 0;  // of the key, after any '-'
  uint32_t value_start = 0;
  uint32_t end = 0;
};

struct ParsedQuery {
  std::vector<QueryWord> words;
  std::optional<QueryMistake> mistake;  // the last word is then the unfinished one
};

ParsedQuery parse_query(std::string_view query);

// Text as a Pattern that matches it alone.
std::string literal_glob(std::string_view text);

// A key or a value as it must be typed to mean this text alone.
std::string quoted_for_query(std::string_view text);

}  // namespace epitaph
