#include "server/store/sql.h"

#include <utility>

namespace epitaph::sql {

Result<> Connection::finish() {
  run("COMMIT");
  if (!error_) return {};
  // The error may have ended the transaction already, so the outcome of this does not matter.
  execute("ROLLBACK", {}, {});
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

}  // namespace epitaph::sql
