// The little that the store asks of a SQL database. Statements are written once, in what SQLite and
// PostgreSQL have in common, with parameters ?1, ?2 and so on.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "schema/base/result.h"

namespace epitaph::sql {

struct Bytes {
  std::string_view data;
};

struct Value {
  template <typename T>
    requires std::integral<T> || std::is_enum_v<T>
  Value(T number) : content(static_cast<int64_t>(number)) {}
  Value(const std::convertible_to<std::string_view> auto& text) : content(std::string_view(text)) {}
  Value(Bytes bytes) : content(bytes) {}

  std::variant<int64_t, std::string_view, Bytes> content;
};

// Refers to its values, so it is for parameters only.
struct Values : std::span<const Value> {
  Values() = default;
  Values(std::initializer_list<Value> values) : span(values.begin(), values.size()) {}
  explicit Values(std::span<const Value> values) : span(values) {}
};

// Valid during the callback that receives it. NULL reads as zero or as empty.
class Row {
 public:
  virtual int64_t number(int column) const = 0;
  virtual std::string_view bytes(int column) const = 0;
  std::string text(int column) const { return std::string(bytes(column)); }

 protected:
  ~Row() = default;
};
using OnRow = std::function<void(const Row&)>;

// Belongs to one thread at a time. A statement that fails spoils its transaction: those after it do
// nothing and yield no rows, and finish() rolls back and returns the error. One whose rows are not
// asked for may be sent ahead, so that its failure shows only later.
class Connection {
 public:
  enum class Access { kRead, kWrite, kWriteBeside };

  virtual ~Connection() = default;

  // A reader sees one moment throughout. A writer waits for, and then excludes, all other writers.
  // Those that write beside each other do not, and each statement sees what they have committed.
  virtual void begin(Access access) = 0;
  // For a writer beside others: waits for the lock of this number, and holds it to the end.
  virtual void lock(int64_t number) = 0;
  // How often it has connected. begin() may do so again, after a failover.
  virtual int64_t connects() const { return 1; }
  // How many shards a new database gets: one, if writers can never be beside each other.
  virtual size_t shards() const = 0;
  // Commits durably, unless the transaction is spoiled.
  Result<> finish();

  void run(std::string_view statement, Values values = {}, const OnRow& on_row = {}) {
    if (!error_) execute(statement, values, on_row);
  }
  // For a statement that ends in "IN", which gets the values as its list, some at a time.
  void run_for_list(std::string_view statement, std::span<const Value> list, const OnRow& on_row);
  // The first column of the last row, if there is a row.
  std::optional<int64_t> number(std::string_view statement, Values values = {});
  std::optional<std::string> bytes(std::string_view statement, Values values = {});
  // The first column of each row.
  std::vector<uint32_t> numbers(std::string_view statement, Values values = {});

  void spoil(Error error) {
    if (!error_) error_ = std::move(error);
  }
  bool spoiled() const { return error_.has_value(); }

  // Spells the types of a CREATE statement, which is written for SQLite, as this database does.
  virtual std::string in_dialect(std::string_view definition) const = 0;
  virtual uint64_t used_bytes() = 0;
  // Gives free space back to the file system. For a writer.
  virtual void shrink() = 0;

 protected:
  virtual void execute(std::string_view statement, Values values, const OnRow& on_row) = 0;
  // Waits for the outcome of the statements that were sent ahead.
  virtual void catch_up() {}

 private:
  std::optional<Error> error_;
};

using Connector = std::function<Result<std::unique_ptr<Connection>>()>;

}  // namespace epitaph::sql
