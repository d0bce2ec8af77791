// Turns the words of a query into a Filter.
#include "server/query/compile.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>

#include "schema/text/text.h"
#include "server/query/keys.h"

namespace epitaph {
namespace {

constexpr uint32_t kHighestPid = 1 << 22;
constexpr size_t kShortestIdInText = 6;
constexpr size_t kMostListed = 64;

std::optional<uint32_t> parse_number(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// 21 means 21.0.3 and not 210; 8 is also known as 1.8.
Globs versions(const std::string& glob) {
  Globs globs;
  for (const char* end : {"", ".*", "+*", "-*", "_*"}) {
    globs.push_back(glob + end);
    if (parse_number(glob.substr(0, 2)).value_or(0) < 10 && !glob.starts_with('1')) {
      globs.push_back("1." + glob + end);
    }
  }
  return globs;
}

// What was likely meant by a text that is no time.
std::string likely_time(const std::string& text, const QueryClock& clock) {
  const auto number = parse_number(text);
  const std::vector<std::string> days = {"today", "yesterday"};
  if (!number) return nearest(text, days);
  const std::string meant =
      text.size() == 10
          ? absl::FormatTime("%FT%TZ", absl::FromUnixSeconds(*number), absl::UTCTimeZone())
      : text.size() == 8
          ? fmt::format("{}-{}-{}", text.substr(0, 4), text.substr(4, 2), text.substr(6))
      : text.size() < 4 ? text + "h"
                        : "";
  return parse_time(meant, clock) ? meant : "";
}

class Compiler {
 public:
  Compiler(Reader& reader, std::string_view query, Search& search)
      : reader_(reader), query_(query), search_(search) {}

  std::optional<QueryMistake> compile(QueryNode& tree) {
    take_range(tree);
    search_.in_range = reader_.during(search_.since_us, search_.until_us);
    search_.new_groups = new_groups(tree);
    search_.at_any_time = filter_of(tree);
    return mistake_;
  }

 private:
  std::optional<Key> key_of(const QueryWord& word) {
    return word.key.empty() ? std::nullopt : find_key(reader_, word.key);
  }
  static bool is_negated(const QueryWord& word) { return word.negated != (word.separator == "!="); }

  // Takes the times that hold for the whole query out of it.
  void take_range(QueryNode& node) {
    if (node.type == QueryNode::kSideBySide || node.type == QueryNode::kAll) {
      for (QueryNode& part : node.parts) take_range(part);
    }
    const auto key = key_of(node.word);
    if (!key || !key->is_time() || node.word.value.text.empty()) return;
    const int64_t bound = bound_of(*key, node.word);
    if ((key->type == Key::kSince) != is_negated(node.word)) {
      search_.since_us = std::max(search_.since_us.value_or(bound), bound);
    } else {
      search_.until_us = std::min(search_.until_us.value_or(bound), bound);
    }
    node = {};
  }

  static void find_values(const QueryNode& node, std::string_view key, Globs& values) {
    if (node.type == QueryNode::kNot) return;
    for (const QueryNode& part : node.parts) find_values(part, key, values);
    if (node.word.key != key || is_negated(node.word)) return;
    values.push_back(node.word.value.glob);
    for (const QueryValue& value : node.word.list) values.push_back(value.glob);
  }

  Filter new_groups(const QueryNode& tree) const {
    Globs releases;
    Globs services;
    find_values(tree, "release", releases);
    find_values(tree, "service", services);
    if (releases.empty()) {
      return Filter::group_first_seen_since(
          search_.since_us.value_or(search_.clock.now_us - kDayUs));
    }
    const Filter began = Filter::group_first_release(releases);
    return services.empty() ? began : began && Filter::group_first_service(services);
  }

  Filter filter_of(const QueryNode& node) {
    if (node.type == QueryNode::kWord) return filter_of(node.word);
    // A report has one service, so "service:a service:b" means either. It has many frames, so each
    // that a query names must be there.
    std::map<std::string, std::vector<Filter>> alternatives;
    std::vector<Filter> parts;
    for (const QueryNode& part : node.parts) {
      const auto key = node.type == QueryNode::kSideBySide ? key_of(part.word) : std::nullopt;
      const bool is_alternative =
          key && key->has_one_value() && !is_negated(part.word) &&
          !(key->type == Key::kState && lower_case(part.word.value.text) == "new");
      (is_alternative ? alternatives[key->stored_name()] : parts).push_back(filter_of(part));
    }
    if (node.type == QueryNode::kAny) return Filter::any_of(parts);
    for (const auto& [key, filters] : alternatives) parts.push_back(Filter::any_of(filters));
    return node.type == QueryNode::kNot ? !Filter::all_of(parts) : Filter::all_of(parts);
  }

  Filter filter_of(const QueryWord& word) {
    if (mistake_) return {};
    const auto key = key_of(word);
    if (!key) {
      const Filter found = free_text(word, word.key.empty() ? word.value : as_text(word));
      return word.negated ? !found : found;
    }
    if (word.value.text.empty()) {
      return bad_value(
          word, fmt::format("it needs a value: {}; in quotes it would be text", key->description));
    }
    if (word.value.text.starts_with('(') && query_[word.value_start] == '(' &&
        key->has_one_value()) {
      return bad_value(
          word,
          fmt::format("write {0}:a,b or ({0}:a OR {0}:b), or else quote the value", word.key));
    }
    if (word.list.size() > kMostListed) {
      return bad_value(word, fmt::format("a list may have up to {} values", kMostListed));
    }
    // A comma may also belong to a name, and always does in text.
    std::vector<Filter> values;
    const bool is_list = !word.list.empty() && key->type != Key::kContains &&
                         key->type != Key::kTitle && !key->is_time();
    if (!is_list || key->takes_any_text()) values.push_back(matching(*key, word, word.value));
    for (const QueryValue& value : std::span(word.list).first(is_list ? word.list.size() : 0)) {
      if (value.text.empty()) {
        return bad_value(word, "write a list without spaces, as in a,b, or else quote the value");
      }
      values.push_back(matching(*key, word, value));
    }
    return is_negated(word) ? !Filter::any_of(values) : Filter::any_of(values);
  }

  // For a word whose key is unknown. "a=b", "Cart.java:42" and "error: " are text, unless they look
  // like a slip, or would turn a slip into every report.
  QueryValue as_text(const QueryWord& word) {
    const std::string suggestion = word.separator == ":" && !word.value.text.empty()
                                       ? nearest(word.key, key_names(reader_))
                                       : "";
    // A pasted line may go on, as in "Failed to connect to redis:6379".
    const bool is_name =
        !word.follows_pasted_line &&
        word.key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-") == word.key.npos;
    const bool is_key =
        word.separator == ":" && (word.negated || (is_name && !word.value.text.empty() &&
                                                   !word.value.text.starts_with("//")));
    if (is_key || (!suggestion.empty() && !parse_number(word.value.text))) {
      mistake_ = {fmt::format("{}: {}", typed(word), unknown_key_message(word.key, suggestion)),
                  word.start, static_cast<uint32_t>(word.value_start - word.separator.size()),
                  suggestion};
    }
    return word.value.text.empty() ? QueryValue{word.key, literal_glob(word.key)} : word.whole;
  }

  Filter free_text(const QueryWord& word, const QueryValue& value) {
    if (value.text.empty() && !mistake_) {
      const uint32_t start = word.start - (word.start > 0 && word.start == word.end);
      mistake_ = {
          fmt::format("'{}' names nothing to look for", query_.substr(start, word.end - start)),
          start, word.end};
    }
    const std::string lower = lower_case(value.text);
    if (lower.size() < kShortestIdInText || !is_hex(lower)) return Filter::text(value.glob);
    return Filter::any_of({Filter::text(value.glob), Filter::id_prefix(lower),
                           Filter::groups(reader_.groups_with_prefix(lower))});
  }

  Filter matching(const Key& key, const QueryWord& word, const QueryValue& value) {
    const std::string& glob = value.glob;
    const std::string lower = lower_case(value.text);
    const bool is_exact = word.separator == "==";
    switch (key.type) {
      case Key::kAnnotation:
        return Filter::annotation(key.stored_name().substr(1), glob);
      case Key::kContains:
        return Filter::field(key.field, {is_exact ? glob : '*' + glob + '*'});
      case Key::kChoice:
        if (!value.has_wildcard && !is_choice(key, lower)) return bad_choice(key, word, value.text);
        return Filter::field(key.field, {glob});
      case Key::kSignal:
        return signal(key, word, value);
      case Key::kVersion:
        return Filter::field(key.field, is_exact ? Globs{glob} : versions(glob));
      case Key::kFrame:
        return Filter::on_stack(
            value.has_wildcard ? Globs{glob} : Globs{glob, "*." + glob, "*::" + glob}, {glob});
      case Key::kModule:
        return Filter::on_stack({}, {glob, glob + ".*"});
      case Key::kState:
        return state(key, word, lower);
      case Key::kFirstRelease:
        return Filter::group_first_release({glob});
      case Key::kOwner:
        return Filter::group_owner({glob});
      case Key::kTitle:
        return Filter::group_title({'*' + glob + '*'});
      case Key::kGroup:
      case Key::kId:
        if (!is_hex(lower)) return bad_value(word, "an id is made of hex digits");
        return key.type == Key::kId ? Filter::id_prefix(lower)
                                    : Filter::groups(reader_.groups_with_prefix(lower));
      case Key::kPid: {
        const auto pid = parse_number(lower);
        if (!pid || *pid > kHighestPid) return bad_value(word, "that is not a process id");
        return Filter::pid(*pid);
      }
      case Key::kSince:
        return Filter::since(bound_of(key, word));
      case Key::kUntil:
      case Key::kBefore:
        return Filter::before(bound_of(key, word));
      default:
        return Filter::field(key.field, {glob});
    }
  }

  Filter signal(const Key& key, const QueryWord& word, const QueryValue& value) {
    const auto number = parse_number(value.text);
    const char* known = number ? sigabbrev_np(static_cast<int>(*number)) : nullptr;
    std::string name = lower_case(known ? known : value.glob);
    if (name == "sigabort" || name == "abort") name = "abrt";
    const std::string prefixed = name.starts_with("sig") ? name : "sig" + name;
    if (value.has_wildcard || is_choice(key, prefixed)) {
      return Filter::field(key.field, name == prefixed ? Globs{name} : Globs{prefixed, name});
    }
    // Logs from other systems bring names of their own.
    const Counts stored = reader_.count({.keys = {key.stored_name()}});
    const auto is_it = [&](const auto& entry) { return lower_case(entry.first) == name; };
    return std::ranges::any_of(stored.values[0], is_it) ? Filter::field(key.field, {name})
                                                        : bad_choice(key, word, prefixed);
  }

  Filter state(const Key& key, const QueryWord& word, const std::string& name) {
    if (name == "new") return search_.new_groups;
    if (name == "unresolved") {
      return Filter::group_state(GroupState::kOpen) || Filter::group_state(GroupState::kRegressed);
    }
    const auto* found = std::ranges::find(kStateNames, name);
    if (found == kStateNames.end()) return bad_choice(key, word, name);
    return Filter::group_state(static_cast<GroupState>(found - kStateNames.begin() + 1));
  }

  int64_t bound_of(const Key& key, const QueryWord& word) {
    const std::string& text = word.value.text;
    const auto period = parse_time(text, search_.clock);
    if (!period) {
      bad_value(word, "a time looks like 2h, 7d, yesterday, 2025-11-19 or 2025-11-19T10:58Z",
                likely_time(text, search_.clock));
      return 0;
    }
    if (period->is_local && !search_.clock.is_zone_known) {
      bad_value(
          word,
          "the server does not know your time zone; set TZ to a name in its tzdata, or give an "
          "offset, as in 2025-11-19T00:00+01:00");
    }
    return key.type == Key::kUntil ? period->end_us : period->start_us;
  }

  static bool is_choice(const Key& key, std::string_view lower) {
    return std::ranges::any_of(
        choices_of(key), [&](const std::string& choice) { return lower_case(choice) == lower; });
  }

  Filter bad_choice(const Key& key, const QueryWord& word, std::string_view value) {
    const auto choices = choices_of(key);
    const std::string all =
        key.type == Key::kSignal ? "" : fmt::format(" ({})", fmt::join(choices, ", "));
    return bad_value(word, fmt::format("there is no such {}{}", key.name, all),
                     word.list.empty() ? nearest(value, choices) : "");
  }

  Filter bad_value(const QueryWord& word, std::string_view why,
                   const std::string& suggestion = "") {
    const std::string hint = suggestion.empty() ? "" : "; did you mean '" + suggestion + "'?";
    if (!mistake_) {
      mistake_ = {fmt::format("{}: {}{}", typed(word), why, hint),
                  word.value_start < word.end ? word.value_start : word.start, word.end,
                  suggestion};
    }
    return {};
  }

  std::string typed(const QueryWord& word) const {
    return fmt::format("in '{}'", query_.substr(word.start, word.end - word.start));
  }

  Reader& reader_;
  std::string_view query_;
  Search& search_;
  std::optional<QueryMistake> mistake_;
};

std::optional<QueryMistake> first_mistake(Reader& reader, std::string_view query,
                                          ParsedQuery parsed, Search& search) {
  return parsed.mistake ? parsed.mistake : Compiler(reader, query, search).compile(parsed.tree);
}

// The first of the ways to mend the query that leaves no mistake, or only a slip in another word.
// Failing that, the first that mends its own word. Failing that, the mistake has no suggestion.
QueryMistake with_sound_fix(Reader& reader, std::string_view query, const QueryClock& clock,
                            const std::vector<QueryMistake>& ways) {
  std::optional<QueryMistake> partial;
  for (const QueryMistake& way : ways) {
    if (way.suggestion.empty()) continue;
    const std::string mended =
        std::string(query).replace(way.start, way.end - way.start, way.suggestion);
    const ParsedQuery parsed = parse_query(mended);
    Search search(clock);
    const auto left = first_mistake(reader, mended, parsed, search);
    if (!left) return way;
    const bool is_in_place = std::ranges::any_of(parsed.words, [&](const QueryWord& word) {
      return word.start - word.negated <= std::min(way.start, left->start) &&
             std::max(way.start, left->start) < word.end;
    });
    if (is_in_place) continue;
    if (!left->suggestion.empty()) return way;
    if (!partial) partial = way;
  }
  return partial.value_or(QueryMistake{ways[0].message, ways[0].start, ways[0].end});
}

}  // namespace

Status compile_query(Reader& reader, std::string_view query, Search& search) {
  return compile_query(reader, query, parse_query(query), search);
}

Status compile_query(Reader& reader, std::string_view query, ParsedQuery parsed, Search& search) {
  std::vector<QueryMistake> ways = std::move(parsed.missing_quote);
  const auto found = first_mistake(reader, query, std::move(parsed), search);
  if (!found) return {};
  if (ways.empty()) ways = {*found};
  const QueryMistake mistake = with_sound_fix(reader, query, search.clock, ways);
  return {Status::Code::kInvalidArgument, mistake.message, {}, mistake};
}

}  // namespace epitaph
