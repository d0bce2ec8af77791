// Keeping the table of totals in step with the reports.
#include <algorithm>
#include <utility>

#include "server/store/tables.h"
#include "server/store/writer.h"

namespace epitaph {

void Writer::add_to_total(std::string_view key, const std::string& group, std::string value,
                          int64_t amount) {
  changed_totals_[TotalsKey(key, current(group), value)] += amount;
  changed_totals_[TotalsKey(key, tables::kAllGroups, std::move(value))] += amount;
}

void Writer::tally(const ReportRecord& record, int sign) {
  const auto add = [&](std::string_view key, std::string value) {
    add_to_total(key, record.group, std::move(value), sign * record.crashes);
  };
  add_to_total(tables::kBodyBytesKey, record.group, "", sign * record.body_bytes);
  add(tables::kCrashesKey, "");
  add(tables::kDayKey, std::to_string(record.time_us / kDayUs));
  for (size_t index = 0; index < kFieldNames.size(); ++index) {
    const auto field = static_cast<Field>(index);
    if (tables::has_totals(field) && !record[field].empty()) add(name_of(field), record[field]);
  }
  if (const std::string& release = record[Field::kRelease]; !release.empty()) {
    add(kServiceReleaseKey, record[Field::kService] + kPairSeparator + release);
  }
  for (const auto& [key, value] : record.annotations) add('@' + key, value);
}

// Those that another writer holds are left to it.
void Writer::tally_waiting_reports() {
  hold_in_steps(sql_.numbers({"SELECT number FROM reports WHERE ? {|FOR UPDATE SKIP LOCKED}",
                              tables::is_untallied("number")}),
                [](const ReportRecord&) {});
}

void Writer::hold_in_steps(const std::vector<int64_t>& numbers,
                           const std::function<void(const ReportRecord&)>& visit) {
  constexpr size_t kStep = 256;
  constexpr size_t kMostUnsaved = 100'000;
  for (size_t first = 0; first < numbers.size(); first += kStep) {
    const int64_t* end = numbers.data() + std::min(first + kStep, numbers.size());
    std::ranges::for_each(hold_reports({numbers.data() + first, end}), visit);
    if (changed_totals_.size() > kMostUnsaved) save_totals();
  }
}

void Writer::save_totals() {
  std::vector<std::pair<TotalsKey, int64_t>> changes(changed_totals_.begin(),
                                                     changed_totals_.end());
  changed_totals_.clear();
  // All writers save them in one order, so none waits in a circle.
  std::ranges::sort(changes);
  std::vector<sql::Values> rows;
  std::vector<sql::Statement> lowered;
  for (const auto& [place, amount] : changes) {
    const auto& [key, group, value] = place;
    if (amount != 0) rows.push_back({key, group, value, amount});
    if (amount < 0) lowered.emplace_back("(?, ?, ?)", key, group, value);
  }
  sql_.insert(
      "totals", rows,
      "ON CONFLICT (key, group_id, value) DO UPDATE SET amount = totals.amount + excluded.amount");
  sql_.run_for_list(
      "DELETE FROM totals WHERE amount = 0 "
      "AND (key, group_id, value) IN (SELECT * FROM (VALUES ?) AS lowered)",
      lowered);
}

}  // namespace epitaph
