// What the keys of the query language mean.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/store/reader.h"

namespace epitaph {

struct Key {
  enum Type {
    kText,        // the whole value, with wildcards
    kAnnotation,  // likewise
    kVersion,
    kOwner,
    kFirstRelease,
    kChoice,  // one of choices_of()
    kSignal,
    kGroup,
    kState,
    kId,
    kPid,
    kContains,  // any part of the value
    kTitle,
    kFrame,
    kModule,
    kSince,
    kUntil,
    kBefore,
  };

  std::string_view name;
  Type type;
  std::string_view description;
  Field field = Field::kService;  // for the types that have one

  bool takes_any_text() const { return type <= kFirstRelease || type == kFrame || type == kModule; }
  // Whether a term names the one value that a report has, so that two terms mean either.
  bool has_one_value() const { return type <= kPid; }
  bool is_time() const { return type >= kSince; }
  bool is_countable() const {
    return (type <= kGroup && type != kOwner && type != kFirstRelease) || type == kContains;
  }
  // As the store counts by it.
  std::string stored_name() const;
};

std::span<const Key> built_in_keys();

// A built-in key or an alias of one, or else an annotation that some report has. "@name" always
// means an annotation, whether or not a report has it. The result may refer to `name`.
std::optional<Key> find_key(Reader& reader, std::string_view name);

// Whether it is made of the digits of ids, in lower case.
inline bool is_hex(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == text.npos;
}

// The term that matches the reports with this value, and no others.
std::string term_for(Key::Type type, std::string_view key, std::string_view value);

// The key of an annotation, as it is typed.
std::string annotation_key(std::string_view name);

// The names of the built-in keys, and of the first annotations that start with the prefix.
std::vector<std::string> key_names(Reader& reader, std::string_view annotation_prefix = "");

// All the values that a key can have, or none if it can have any.
std::vector<std::string> choices_of(const Key& key);

// The candidate that was most likely meant, or nothing if none is close.
std::string nearest(std::string_view typed, std::span<const std::string> candidates);

// "unknown key 'servce'; did you mean 'service'?"
std::string unknown_key_message(std::string_view name, std::string_view suggestion);

}  // namespace epitaph
