// Completing the word at the cursor.
#include <algorithm>

#include "schema/text/text.h"
#include "server/query/answers.h"
#include "server/query/keys.h"
#include "server/query/syntax.h"
#include "server/query/tallies.h"

namespace epitaph {
namespace {

constexpr int kCompletions = 30;

void offer(v1::CompleteQueryResponse& response, const std::string& text,
           std::string_view description = "") {
  if (response.completions_size() == kCompletions) return;
  auto& completion = *response.add_completions();
  completion.set_text(valid_utf8(text));
  completion.set_description(std::string(description));
}

void offer_keys(Snapshot& snapshot, const std::string& prefix,
                v1::CompleteQueryResponse& response) {
  for (const std::string& name : key_names(snapshot, prefix)) {
    const auto key = std::ranges::find(built_in_keys(), name, &Key::name);
    if (key == built_in_keys().end()) {
      offer(response, name + ':', "an annotation");
    } else if (name.starts_with(prefix)) {
      offer(response, name + ':', key->description);
    }
  }
}

// The most frequent first, where they can be counted.
std::vector<uint32_t> matching_codes(Snapshot& snapshot, const Key& key, const Pattern& pattern) {
  auto codes = snapshot.codes_matching(key.field, pattern);
  if (!key.countable() || codes.size() < 2) return codes;
  Scan everything(snapshot, {});
  const Numbers all = tally(everything, key.field);
  std::vector<uint64_t> counts(all.size());
  for (const uint32_t code : codes) {
    if (code < all.size()) counts[code] = all[code];
  }
  return most_frequent(counts, kCompletions);
}

void offer_values(Snapshot& snapshot, const Key& key, const std::string& typed_key,
                  const QueryWord& word, v1::CompleteQueryResponse& response) {
  const std::string prefix = lower_case(word.text);
  if (key.type == Key::kGroup) {
    for (const uint32_t number : snapshot.groups_with_prefix(prefix)) {
      if (response.completions_size() == kCompletions) break;
      const GroupRecord group = snapshot.group(number).value_or(GroupRecord{});
      offer(response, typed_key + group.id, group.title);
    }
  } else if (key.type == Key::kState || key.type == Key::kChoice || key.type >= Key::kSince) {
    const std::vector<std::string> times = {"1h", "24h", "7d", "30d", "today", "yesterday"};
    for (const std::string& choice : key.type >= Key::kSince ? times : choices_of(key)) {
      if (choice.starts_with(prefix)) offer(response, typed_key + choice);
    }
  } else if (key.type <= Key::kModule && key.field != Field::kAnnotation) {
    const bool anywhere = key.type == Key::kFrame || key.type == Key::kSignal;
    for (const uint32_t code :
         matching_codes(snapshot, key, {(anywhere ? "*" : "") + word.glob + '*'})) {
      if (response.completions_size() == kCompletions) break;
      offer(response, typed_key + quoted_for_query(snapshot.value({key.field, code})));
    }
  }
}

}  // namespace

Status answer(Snapshot& snapshot, const v1::CompleteQueryRequest& request,
              v1::CompleteQueryResponse& response) {
  const std::string& query = request.query();
  Filter filter;
  if (const auto mistake = compile_query(snapshot, query, {now_us()}, filter).mistake) {
    v1::QueryError& error = *response.mutable_error();
    error.set_message(mistake->message);
    error.set_start(mistake->start);
    error.set_end(mistake->end);
    error.set_suggestion(mistake->suggestion);
  }

  uint32_t cursor = query.size();
  if (request.has_cursor()) cursor = std::min(cursor, request.cursor());
  while (cursor > 0 && (query[cursor] & 0xC0) == 0x80) --cursor;
  const auto before = parse_query(std::string_view(query).substr(0, cursor)).words;
  const bool in_word = !before.empty() && before.back().end == cursor;
  const QueryWord word = in_word ? before.back() : QueryWord{.start = cursor};
  const auto all = parse_query(query).words;
  const auto whole = std::ranges::find(all, word.start, &QueryWord::start);
  response.set_start(word.start);
  response.set_end(in_word && whole != all.end() ? whole->end : cursor);

  if (word.key.empty()) {
    if (in_word && whole != all.end() && !whole->key.empty()) response.set_end(whole->value_start);
    offer_keys(snapshot, lower_case(word.text), response);
  } else if (const auto key = find_key(snapshot, word.key)) {
    offer_values(snapshot, *key, query.substr(word.start, word.value_start - word.start), word,
                 response);
  }
  return {};
}

}  // namespace epitaph
