// Completing the word at the cursor.
#include <algorithm>

#include "schema/text/text.h"
#include "server/query/answers.h"
#include "server/query/compile.h"
#include "server/query/keys.h"
#include "server/query/syntax.h"

namespace epitaph {
namespace {

constexpr int kCompletions = 30;
constexpr size_t kRecentReports = 5000;

void offer(v1::CompleteQueryResponse& response, const std::string& text,
           std::string_view description = "") {
  if (response.completions_size() == kCompletions) return;
  auto& completion = *response.add_completions();
  completion.set_text(valid_utf8(text));
  completion.set_description(std::string(description));
}

void offer_keys(Reader& reader, const std::string& prefix, v1::CompleteQueryResponse& response) {
  for (const std::string& name : key_names(reader, prefix)) {
    const auto key = std::ranges::find(built_in_keys(), name, &Key::name);
    if (key == built_in_keys().end()) {
      offer(response, name + ':', "an annotation");
    } else if (name.starts_with(prefix)) {
      offer(response, name + ':', key->description);
    }
  }
}

// The most frequent first. Threads, exceptions and messages have no totals, so recent reports
// stand for all.
void offer_counted(Reader& reader, const Key& key, const std::string& typed_key,
                   const QueryValue& typed, v1::CompleteQueryResponse& response) {
  ValueCounts counts;
  if (key.field >= Field::kThread) {
    for (const ReportRecord& record : reader.reports({}, Reader::Order::kNewest, kRecentReports)) {
      if (!record[key.field].empty()) counts[record[key.field]] += record.crashes;
    }
  } else {
    const std::string name = key.type == Key::kFirstRelease ? "release" : key.stored_name();
    counts = std::move(reader.count({.keys = {name}}).values[0]);
  }
  const std::string wanted = lower_case(typed.text);
  absl::erase_if(counts, [&](const auto& entry) {
    const size_t at = lower_case(entry.first).find(wanted);
    return key.type == Key::kSignal ? at == std::string::npos : at != 0;
  });
  for (const auto& [value, count] : most_frequent(counts, kCompletions)) {
    offer(response, typed_key + quoted_for_query(value));
  }
}

void offer_values(Reader& reader, const Key& key, const std::string& typed_key,
                  const QueryValue& typed, v1::CompleteQueryResponse& response) {
  const std::string prefix = lower_case(typed.text);
  if (key.type == Key::kGroup) {
    auto ids = reader.groups_with_prefix(prefix);
    ids.resize(std::min<size_t>(ids.size(), kCompletions));
    for (const auto& [id, group] : reader.groups(ids)) offer(response, typed_key + id, group.title);
  } else if (key.type == Key::kState || key.type == Key::kChoice || key.is_time()) {
    const std::vector<std::string> times = {"1h", "24h", "7d", "30d", "today", "yesterday"};
    for (const std::string& choice : key.is_time() ? times : choices_of(key)) {
      if (choice.starts_with(prefix)) offer(response, typed_key + choice);
    }
  } else if (key.type == Key::kFrame || key.type == Key::kModule) {
    const bool modules = key.type == Key::kModule;
    for (const std::string& name :
         reader.stack_names(modules, (modules ? "" : "*") + typed.glob + '*', kCompletions)) {
      offer(response, typed_key + quoted_for_query(name));
    }
  } else if (key.is_countable() || key.type == Key::kFirstRelease) {
    offer_counted(reader, key, typed_key, typed, response);
  }
}

}  // namespace

Status answer(Reader& reader, const v1::CompleteQueryRequest& request,
              v1::CompleteQueryResponse& response) {
  const std::string& query = request.query();
  Search search({now_us(), "", 0});
  if (const auto mistake = compile_query(reader, query, search).mistake) {
    v1::QueryError& error = *response.mutable_error();
    error.set_message(mistake->message);
    error.set_start(mistake->start);
    error.set_end(mistake->end);
    error.set_suggestion(mistake->suggestion);
  }

  uint32_t cursor = query.size();
  if (request.has_cursor()) cursor = std::min(cursor, request.cursor());
  while (cursor > 0 && (query[cursor] & 0xC0) == 0x80) --cursor;
  const auto before = split_query(std::string_view(query).substr(0, cursor)).words;
  const bool in_word = !before.empty() && before.back().end == cursor &&
                       before.back().type != QueryWord::kOpen &&
                       before.back().type != QueryWord::kClose;
  const QueryWord word = in_word ? before.back() : QueryWord{.start = cursor};
  const auto all = split_query(query).words;
  const auto whole = std::ranges::find(all, word.start, &QueryWord::start);
  response.set_start(word.start);
  response.set_end(in_word && whole != all.end() ? whole->end : cursor);

  if (word.key.empty()) {
    if (in_word && whole != all.end() && !whole->key.empty()) response.set_end(whole->value_start);
    offer_keys(reader, lower_case(word.value.text), response);
  } else if (const auto key = find_key(reader, word.key)) {
    offer_values(reader, *key, query.substr(word.start, word.value_start - word.start), word.value,
                 response);
  }
  return {};
}

}  // namespace epitaph
