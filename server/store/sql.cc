#include "server/store/sql.h"

#include <algorithm>
#include <utility>

namespace epitaph::sql {

Result<> Connection::finish() {
  run("COMMIT");
  catch_up();
  if (!error_) return {};
  // The error may have ended the transaction already, so the outcome of this does not matter.
  execute("ROLLBACK", {}, {});
  catch_up();
  return *std::exchange(error_, std::nullopt);
}

// The last value fills up a short list, so that one prepared statement serves all.
void Connection::run_for_list(std::string_view statement, std::span<const Value> list,
                              const OnRow& on_row) {
  constexpr size_t kAtOnce = 12;
  const std::string text =
      std::string(statement) + " (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)";
  for (size_t first = 0; first < list.size(); first += kAtOnce) {
    const auto some = list.subspan(first, std::min(kAtOnce, list.size() - first));
    std::vector<Value> values(some.begin(), some.end());
    values.resize(kAtOnce, some.back());
    run(text, Values(values), on_row);
  }
}

std::optional<int64_t> Connection::number(std::string_view statement, Values values) {
  std::optional<int64_t> found;
  run(statement, values, [&](const Row& row) { found = row.number(0); });
  return found;
}

std::optional<std::string> Connection::bytes(std::string_view statement, Values values) {
  std::optional<std::string> found;
  run(statement, values, [&](const Row& row) { found = row.text(0); });
  return found;
}

std::vector<uint32_t> Connection::numbers(std::string_view statement, Values values) {
  std::vector<uint32_t> found;
  run(statement, values,
      [&](const Row& row) { found.push_back(static_cast<uint32_t>(row.number(0))); });
  return found;
}

}  // namespace epitaph::sql
