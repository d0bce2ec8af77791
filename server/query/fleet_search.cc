// Parts a query into what it says of watches and what it says of crashes alone.
#include "server/query/fleet_search.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "server/query/keys.h"

namespace epitaph {
namespace {

constexpr auto kReleaseKeys = std::to_array<std::string_view>({"service", "release", "namespace"});
constexpr auto kPlaceKeys = std::to_array<std::string_view>({"host", "pod", "node"});

bool names_a_place(const QueryWord& word) { return std::ranges::count(kPlaceKeys, word.key) > 0; }
bool is_on_watches(const QueryWord& word) {
  return names_a_place(word) || std::ranges::count(kReleaseKeys, word.key) > 0;
}

const QueryWord* find_word(const QueryNode& node, const auto& test) {
  if (node.type == QueryNode::kWord) return test(node.word) ? &node.word : nullptr;
  for (const QueryNode& part : node.parts) {
    if (const QueryWord* found = find_word(part, test)) return found;
  }
  return nullptr;
}

// "checkout" becomes (service:*checkout* OR release:*checkout* OR namespace:*checkout*).
void spell_out_text(QueryNode& node) {
  std::ranges::for_each(node.parts, spell_out_text);
  if (node.type != QueryNode::kWord || !node.word.key.empty() || node.word.value.text.empty())
    return;
  QueryNode any{QueryNode::kAny};
  for (const std::string_view key : kReleaseKeys) {
    any.parts.push_back(
        {QueryNode::kWord,
         {.key = std::string(key), .value = {"*", '*' + node.word.value.glob + '*', true}}});
  }
  node = node.word.negated ? QueryNode{QueryNode::kNot, {}, {std::move(any)}} : std::move(any);
}

// Leaves the terms that a watch can be asked about. Returns one of the others if it cannot be taken
// out, being an alternative to those.
const QueryWord* keep_watch_terms(QueryNode& node) {
  const QueryWord* other = find_word(node, std::not_fn(is_on_watches));
  if (!other) return nullptr;
  if (!find_word(node, is_on_watches)) {
    node = {};
    return nullptr;
  }
  if (node.type != QueryNode::kSideBySide && node.type != QueryNode::kAll) return other;
  for (QueryNode& part : node.parts) {
    if (const QueryWord* stuck = keep_watch_terms(part)) return stuck;
  }
  return nullptr;
}

Status misplaced(std::string_view query, const QueryWord& word, std::string_view why) {
  const std::string message =
      fmt::format("in '{}': {}", query.substr(word.start, word.end - word.start), why);
  return {Status::Code::kInvalidArgument, message, {}, QueryMistake{message, word.start, word.end}};
}

// A time that holds for a part of the query alone would narrow the crashes and not the hours.
const QueryWord* find_partial_time(Reader& reader, const QueryNode& node) {
  if (node.type == QueryNode::kAny || node.type == QueryNode::kNot) {
    return find_word(node, [&](const QueryWord& word) {
      const auto key = find_key(reader, word.key);
      return key && key->is_time();
    });
  }
  for (const QueryNode& part : node.parts) {
    if (const QueryWord* found = find_partial_time(reader, part)) return found;
  }
  return nullptr;
}

}  // namespace

Status compile_fleet_query(Reader& reader, std::string_view query, const QueryClock& clock,
                           FleetSearch& search) {
  ParsedQuery parsed = parse_query(query);
  spell_out_text(parsed.tree);
  Search crashes(clock);
  if (Status sound = compile_query(reader, query, parsed, crashes); !sound) return sound;
  if (const QueryWord* time = find_partial_time(reader, parsed.tree)) {
    return misplaced(query, *time, "a time must hold for the whole of a query of the fleet");
  }
  if (const QueryWord* stuck = keep_watch_terms(parsed.tree)) {
    return misplaced(query, *stuck,
                     "only a crash has this, so it cannot share an OR or a NOT with a service, "
                     "release, namespace, host, pod or node");
  }
  Search watches(clock);
  if (Status sound = compile_query(reader, query, parsed, watches); !sound) return sound;

  const int64_t until = std::clamp<int64_t>(crashes.until_us.value_or(INT64_MAX), 0, clock.now_us);
  search = {.now_us = clock.now_us,
            .since_us = std::clamp<int64_t>(crashes.since_us.value_or(until - kDayUs), 0, until),
            .until_us = until,
            .watches = watches.at_any_time,
            .crashes = crashes.at_any_time,
            .has_rates = find_word(parsed.tree, names_a_place) == nullptr};
  return {};
}

}  // namespace epitaph
