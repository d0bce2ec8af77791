#include "server/store/sql.h"

#include <utility>

namespace epitaph::sql {

Statement Statement::join(std::span<const Statement> parts, std::string_view separator) {
  Statement joined;
  for (const Statement& part : parts) {
    if (&part != parts.data()) joined.text_ += separator;
    joined.add(part);
  }
  return joined;
}

void Statement::copy_to_placeholder(std::string_view& pattern) {
  const size_t at = pattern.find('?');
  text_ += pattern.substr(0, at);
  pattern = pattern.substr(at).substr(1);
}

void Statement::add(const Statement& part) {
  text_ += part.text_;
  values_.insert(values_.end(), part.values_.begin(), part.values_.end());
}

void Statement::bind(Value value) {
  text_ += '?';
  values_.push_back(std::move(value));
}

std::string in_dialect(std::string_view text, Dialect dialect) {
  std::string chosen;
  for (size_t open = 0; (open = text.find('{')) != text.npos;) {
    const size_t bar = text.find('|', open);
    const size_t close = text.find('}', bar);
    chosen += text.substr(0, open);
    chosen += dialect == Dialect::kSqlite ? text.substr(open + 1, bar - open - 1)
                                          : text.substr(bar + 1, close - bar - 1);
    text.remove_prefix(close + 1);
  }
  return chosen += text;
}

Result<> Connection::finish() {
  if (!error_) commit();
  if (!error_) return {};
  // The error may have ended the transaction already, so the outcome of this does not matter.
  roll_back(*error_);
  return *std::exchange(error_, std::nullopt);
}

std::optional<int64_t> Connection::number(const Statement& statement) {
  std::optional<int64_t> found;
  run(statement, [&](const Row& row) { found = row.number(0); });
  return found;
}

std::optional<std::string> Connection::bytes(const Statement& statement) {
  std::optional<std::string> found;
  run(statement, [&](const Row& row) { found = row.text(0); });
  return found;
}

std::vector<int64_t> Connection::numbers(const Statement& statement) {
  std::vector<int64_t> found;
  run(statement, [&](const Row& row) { found.push_back(row.number(0)); });
  return found;
}

std::vector<std::string> Connection::texts(const Statement& statement) {
  std::vector<std::string> found;
  run(statement, [&](const Row& row) { found.push_back(row.text(0)); });
  return found;
}

}  // namespace epitaph::sql
