// The query language's syntax: words of the form [-][KEY:]VALUE, joined by white space, AND and OR,
// with NOT and brackets. AND binds more tightly than OR, and white space more tightly still.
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
inline constexpr int kMaxQueryDepth = 6;

struct QueryValue {
  std::string text;  // without its quotes and escapes
  std::string glob;
  bool has_wildcard = false;
};

struct QueryWord {
  enum Type { kTerm, kOpen, kClose, kAnd, kOr, kNot };

  Type type = kTerm;
  bool negated = false;
  bool follows_pasted_line = false;
  std::string key;             // in lower case; empty for free text
  std::string_view separator;  // what follows the key: ":", "=", "==" or "!="
  QueryValue value;
  std::vector<QueryValue> list;  // the value cut at its bare commas, if it has any
  QueryValue whole;              // the word as free text, should its key be none
  // Bytes of the query.
  uint32_t start = 0;  // of the key, after any '-'
  uint32_t value_start = 0;
  uint32_t end = 0;
};

struct QueryNode {
  enum Type { kWord, kSideBySide, kAll, kAny, kNot };

  Type type = kSideBySide;
  QueryWord word;
  std::vector<QueryNode> parts;
};

struct ParsedQuery {
  std::vector<QueryWord> words;
  QueryNode tree;
  std::optional<QueryMistake> mistake;  // the words then reach as far as they could be read
  // If that is an unclosed quote: each place where it might close, the likeliest first.
  std::vector<QueryMistake> missing_quote;
};

// Leaves `tree` empty.
ParsedQuery split_query(std::string_view query);
ParsedQuery parse_query(std::string_view query);

// Text as a glob that matches it alone.
std::string literal_glob(std::string_view text);

// A key or a value as it must be typed to mean this text alone.
std::string quoted_for_query(std::string_view text);

}  // namespace epitaph
