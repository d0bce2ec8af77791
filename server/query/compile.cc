// Turns the words of a query into a Filter.
#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>

#include "schema/text/text.h"
#include "server/query/filter.h"
#include "server/query/keys.h"
#include "server/query/syntax.h"

namespace epitaph {
namespace {

using Mistake = std::optional<QueryMistake>;

constexpr uint32_t kHighestPid = 1 << 22;
constexpr size_t kShortestIdInText = 6;

std::optional<uint32_t> parse_number(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

bool is_hex(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == text.npos;
}

class Compiler {
 public:
  Compiler(Snapshot& snapshot, std::string_view query, QueryClock clock, Filter& filter)
      : snapshot_(snapshot), query_(query), clock_(clock), filter_(filter) {}

  Mistake add(const QueryWord& word) {
    if (word.key.empty()) return add_free_text(word);
    const auto key = find_key(snapshot_, word.key);
    if (!key) {
      const std::string suggestion = nearest(word.key, key_names(snapshot_));
      return QueryMistake{
          fmt::format("{}: {}", typed(word), unknown_key_message(word.key, suggestion)), word.start,
          word.value_start - 1, suggestion};
    }
    if (word.text.empty())
      return bad_value(word, fmt::format("it needs a value: {}", key->description));
    if (key->type >= Key::kSince) return add_time(*key, word);
    return add_value(*key, word, clause_for(*key, word.negated));
  }

 private:
  // A report has one service, so "service:a service:b" means either. It has many frames, so each
  // that a query names must be there.
  Filter::Clause& clause_for(const Key& key, bool negated) {
    size_t index = filter_.clauses.size();
    if (!negated && key.type != Key::kFrame && key.type != Key::kModule &&
        key.type != Key::kContains && key.type != Key::kTitle) {
      index = alternatives_.try_emplace({key.type, key.field}, index).first->second;
    }
    if (index == filter_.clauses.size()) filter_.clauses.push_back({.negated = negated});
    return filter_.clauses[index];
  }

  Mistake add_value(const Key& key, const QueryWord& word, Filter::Clause& clause) {
    const std::string& glob = word.glob;
    const std::string lower = lower_case(word.text);
    switch (key.type) {
      case Key::kContains:
        return match(clause, key.field, {'*' + glob + '*'});
      case Key::kChoice:
        if (!word.has_wildcard && !is_choice(key, lower)) return bad_choice(key, word, word.text);
        return match(clause, key.field, {glob});
      case Key::kSignal:
        return add_signal(key, word, clause);
      case Key::kVersion:
        // 21 means 21.0.3 and not 210; 8 is also known as 1.8.
        for (const std::string& version : {glob, glob.starts_with('1') ? glob : "1." + glob}) {
          match(clause, key.field,
                {version, version + ".*", version + "+*", version + "-*", version + "_*"});
        }
        return {};
      case Key::kFrame:
        match(clause, Field::kFunction, {glob});
        if (!word.has_wildcard) match(clause, Field::kFunction, {"*." + glob, "*::" + glob});
        return match(clause, Field::kModule, {glob});
      case Key::kModule:
        return match(clause, Field::kModule, {glob, glob + ".*"});
      case Key::kState:
        return add_state(key, word, clause);
      case Key::kTitle:
        return accept(clause, Field::kGroup, snapshot_.groups_with_title({'*' + glob + '*'}));
      case Key::kGroup:
      case Key::kId:
        if (!is_hex(lower)) return bad_value(word, "an id is made of hex digits");
        if (key.type == Key::kId) return list_reports(clause, lower);
        return accept(clause, Field::kGroup, snapshot_.groups_with_prefix(lower));
      case Key::kPid: {
        const auto pid = parse_number(word.text);
        if (!pid || *pid > kHighestPid) return bad_value(word, "that is not a process id");
        return accept(clause, key.field, {*pid});
      }
      default:
        return match(clause, key.field, {glob});
    }
  }

  Mistake add_signal(const Key& key, const QueryWord& word, Filter::Clause& clause) {
    const auto number = parse_number(word.text);
    const char* known = number ? sigabbrev_np(static_cast<int>(*number)) : nullptr;
    std::string name = lower_case(known ? known : word.glob);
    if (name == "sigabort" || name == "abort") name = "abrt";
    const std::string prefixed = name.starts_with("sig") ? name : "sig" + name;
    match(clause, key.field, {name, prefixed});
    // Logs from other systems bring names of their own.
    const bool exists = word.has_wildcard || is_choice(key, prefixed) ||
                        !snapshot_.codes_matching(key.field, {name}).empty();
    return exists ? Mistake() : bad_choice(key, word, prefixed);
  }

  Mistake add_state(const Key& key, const QueryWord& word, Filter::Clause& clause) {
    const auto choices = choices_of(key);
    const auto found = std::ranges::find(choices, lower_case(word.text));
    if (found == choices.end()) return bad_choice(key, word, word.text);
    if (*found == "unresolved") {
      accept(clause, key.field, snapshot_.groups_in_state(GroupState::kOpen));
      return accept(clause, key.field, snapshot_.groups_in_state(GroupState::kRegressed));
    }
    const auto state = static_cast<GroupState>(found - choices.begin() + 1);
    return accept(clause, key.field, snapshot_.groups_in_state(state));
  }

  Mistake add_time(const Key& key, const QueryWord& word) {
    const auto period = parse_time(word.text, clock_);
    if (!period) {
      const std::vector<std::string> days = {"today", "yesterday"};
      return bad_value(word, "a time looks like 2h, 7d, yesterday, 2025-11-19 or 2025-11-19T10:58Z",
                       parse_number(word.text) ? word.text + "h" : nearest(word.text, days));
    }
    const int64_t bound = key.type == Key::kUntil ? period->end_us : period->start_us;
    if ((key.type == Key::kSince) != word.negated) {
      filter_.since_us = std::max(filter_.since_us.value_or(bound), bound);
    } else {
      filter_.until_us = std::min(filter_.until_us.value_or(bound), bound);
    }
    return {};
  }

  Mistake add_free_text(const QueryWord& word) {
    if (word.text.empty()) {
      const uint32_t start = word.start - word.negated;
      return QueryMistake{
          fmt::format("'{}' names nothing to look for", query_.substr(start, word.end - start)),
          start, word.end};
    }
    Filter::Clause& clause = filter_.clauses.emplace_back(Filter::Clause{.negated = word.negated});
    const std::string glob = '*' + word.glob + '*';
    for (const Field field :
         {Field::kService, Field::kRelease, Field::kHost, Field::kSignal, Field::kKind,
          Field::kThread, Field::kMessage, Field::kException, Field::kFunction, Field::kModule}) {
      match(clause, field, {glob});
    }
    for (uint32_t code = snapshot_.last_code(Field::kAnnotation); code > 0; --code) {
      match(clause, annotation_field(code), {glob});
    }
    accept(clause, Field::kGroup, snapshot_.groups_with_title({glob}));
    const std::string lower = lower_case(word.text);
    if (lower.size() < kShortestIdInText || !is_hex(lower)) return {};
    accept(clause, Field::kGroup, snapshot_.groups_with_prefix(lower));
    return list_reports(clause, lower);
  }

  Mistake match(Filter::Clause& clause, Field field, std::initializer_list<std::string> globs) {
    for (const std::string& glob : globs) {
      const auto codes = snapshot_.codes_matching(field, {glob});
      if (field != Field::kFunction && field != Field::kModule) {
        accept(clause, field, codes);
        continue;
      }
      for (const uint32_t code : codes) {
        accept(clause, Field::kStack, snapshot_.sets_with({field, code}));
      }
    }
    return {};
  }

  static Mistake accept(Filter::Clause& clause, Field field, const std::vector<uint32_t>& values) {
    if (values.empty()) return {};
    Filter::Condition& condition = clause.on(field);
    for (const uint32_t value : values) condition.accept(value);
    return {};
  }

  Mistake list_reports(Filter::Clause& clause, std::string_view prefix) {
    const auto found = snapshot_.reports_with_prefix(prefix, std::numeric_limits<int64_t>::max());
    clause.sequences.insert(clause.sequences.end(), found.begin(), found.end());
    std::ranges::sort(clause.sequences);
    return {};
  }

  static bool is_choice(const Key& key, std::string_view lower) {
    return std::ranges::any_of(
        choices_of(key), [&](const std::string& choice) { return lower_case(choice) == lower; });
  }

  Mistake bad_choice(const Key& key, const QueryWord& word, std::string_view value) const {
    const auto choices = choices_of(key);
    std::string why = fmt::format("there is no such {}", key.name);
    if (key.type != Key::kSignal) {
      for (const std::string& choice : choices)
        why += (choice == choices[0] ? " (" : ", ") + choice;
      why += ')';
    }
    return bad_value(word, why, nearest(value, choices));
  }

  Mistake bad_value(const QueryWord& word, std::string_view why,
                    const std::string& suggestion = "") const {
    const std::string hint = suggestion.empty() ? "" : "; did you mean '" + suggestion + "'?";
    return QueryMistake{fmt::format("{}: {}{}", typed(word), why, hint),
                        word.value_start < word.end ? word.value_start : word.start, word.end,
                        suggestion};
  }

  std::string typed(const QueryWord& word) const {
    return fmt::format("in '{}'", query_.substr(word.start, word.end - word.start));
  }

  Snapshot& snapshot_;
  std::string_view query_;
  QueryClock clock_;
  Filter& filter_;
  std::map<std::pair<Key::Type, Field>, size_t> alternatives_;
};

}  // namespace

Status compile_query(Snapshot& snapshot, std::string_view query, QueryClock clock, Filter& filter) {
  auto [words, mistake] = parse_query(query);
  Compiler compiler(snapshot, query, clock, filter);
  for (const QueryWord& word : words) {
    if (!mistake) mistake = compiler.add(word);
  }
  if (!mistake) return {};
  return {Status::Code::kInvalidArgument, mistake->message, {}, mistake};
}

}  // namespace epitaph
