// What the keys of the query language mean.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/store/snapshot.h"

namespace epitaph {

struct Key {
  enum Type {
    kText,      // the whole value, with wildcards
    kContains,  // any part of the value
    kChoice,    // one of choices_of()
    kSignal,
    kVersion,
    kFrame,
    kModule,
    kGroup,
    kState,
    kTitle,
    kId,
    kPid,
    kSince,
    kUntil,
    kBefore,
  };

  std::string_view name;
  Type type;
  Field field;
  std::string_view description;

  // Whether a report has one term of this field, so that its values can be counted.
  bool countable() const { return type <= kVersion; }
};

std::span<const Key> built_in_keys();

// A built-in key or an alias of one, or else an annotation that some report has. "@name" always
// means an annotation, whether or not a report has it. The result may refer to `name`.
std::optional<Key> find_key(Snapshot& snapshot, std::string_view name);

// The key of an annotation, as it is typed.
std::string annotation_key(std::string_view name);

// The names of the built-in keys, and of the first annotations that start with the prefix.
std::vector<std::string> key_names(Snapshot& snapshot, std::string_view annotation_prefix = "");

// All the values that a key can have, or none if it can have any.
std::vector<std::string> choices_of(const Key& key);

// The candidate that was most likely meant, or nothing if none is close.
std::string nearest(std::string_view typed, std::span<const std::string> candidates);

// "unknown key 'servce'; did you mean 'service'?"
std::string unknown_key_message(std::string_view name, std::string_view suggestion);

}  // namespace epitaph
