#include "server/store/sql.h"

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
