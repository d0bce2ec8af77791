// The little that the store asks of a SQL database.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "schema/base/result.h"

namespace epitaph::sql {

// Refers to its data.
struct Bytes {
  std::string_view data;
};

using Value = std::variant<int64_t, std::string, Bytes>;
using Values = std::vector<Value>;

// SQL and its parameters. It is written once for both databases, and where they differ it says
// {SQLite's words|PostgreSQL's words}. Each '?' of a pattern takes the next argument: a value, a
// Statement, or a vector of either, which becomes a list. No text of a user belongs in a pattern.
class Statement {
 public:
  Statement() = default;
  Statement(const char* text) : text_(text) {}
  template <typename... Arguments>
  Statement(std::string_view pattern, const Arguments&... arguments) {
    ((copy_to_placeholder(pattern), add(arguments)), ...);
    text_ += pattern;
  }

  static Statement join(std::span<const Statement> parts, std::string_view separator);

  const std::string& text() const { return text_; }
  const Values& values() const { return values_; }

 private:
  void copy_to_placeholder(std::string_view& pattern);
  void add(const Statement& part);
  void add(const std::string& text) { bind(text); }
  void add(std::string_view text) { bind(std::string(text)); }
  void add(std::integral auto number) { bind(static_cast<int64_t>(number)); }
  void add(Bytes bytes) { bind(bytes); }
  void add(const Value& value) { bind(value); }
  template <typename T>
  void add(const std::vector<T>& list) {
    if (list.empty()) text_ += "NULL";
    for (const T& item : list) {
      if (&item != list.data()) text_ += ", ";
      add(item);
    }
  }
  void bind(Value value);

  std::string text_;
  Values values_;
};

enum class Dialect { kSqlite, kPostgres };

// The text with one side of each {a|b}.
std::string in_dialect(std::string_view text, Dialect dialect);

// Valid during the callback that receives it, which must run no statement. NULL reads as zero or as
// empty.
class Row {
 public:
  virtual bool is_null(int column) const = 0;
  virtual int64_t number(int column) const = 0;
  virtual std::string_view bytes(int column) const = 0;
  std::string text(int column) const { return std::string(bytes(column)); }

 protected:
  ~Row() = default;
};
using OnRow = std::function<void(const Row&)>;

// Belongs to one thread at a time. A statement that fails ends the work of its transaction: those
// after it do nothing and yield no rows, and finish() rolls back and returns the error. The error's
// code is EAGAIN if another writer came first, EBUSY if one kept it waiting too long, and ENOSPC if
// the disk is full.
class Connection {
 public:
  enum class Access {
    kRead,     // sees one moment throughout
    kWrite,    // each statement sees what other writers have committed
    kFree,     // a write that frees space, and so must work on a full disk
    kCopy,     // a read without a time limit
    kMigrate,  // a write without a time limit
  };

  virtual ~Connection() = default;

  virtual void begin(Access access) = 0;
  // Commits durably, unless a statement has failed.
  Result<> finish();

  void run(const Statement& statement, const OnRow& on_row = {}) {
    if (!error_) execute(statement, on_row);
  }
  // For a pattern whose one '?' is a list of any length. It runs for some of the items at a time.
  template <typename T>
  void run_for_list(std::string_view pattern, const std::vector<T>& list,
                    const OnRow& on_row = {}) {
    constexpr size_t kAtOnce = 512;
    for (size_t first = 0; first < list.size(); first += kAtOnce) {
      const T* end = list.data() + std::min(first + kAtOnce, list.size());
      run({pattern, std::vector<T>(list.data() + first, end)}, on_row);
    }
  }
  // INSERT INTO `target`, the rows in order, and then the `conflict` clause.
  void insert(std::string_view target, std::span<const Values> rows,
              std::string_view conflict = "") {
    if (!error_ && !rows.empty()) execute_insert(target, rows, conflict);
  }
  // The first column of the last row, if there is a row.
  std::optional<int64_t> number(const Statement& statement);
  std::optional<std::string> bytes(const Statement& statement);
  // The first column of each row.
  std::vector<int64_t> numbers(const Statement& statement);
  std::vector<std::string> texts(const Statement& statement);

  void fail(Error error) {
    if (!error_) error_ = std::move(error);
  }
  bool failed() const { return error_.has_value(); }

  virtual Dialect dialect() const = 0;
  // Between transactions: gives free space back to the file system, as far as it can.
  virtual void shrink() {}

 protected:
  virtual void execute(const Statement& statement, const OnRow& on_row) = 0;
  virtual void execute_insert(std::string_view target, std::span<const Values> rows,
                              std::string_view conflict) = 0;
  virtual void commit() { run("COMMIT"); }
  virtual void roll_back(const Error& /*error*/) { execute("ROLLBACK", {}); }

 private:
  std::optional<Error> error_;
};

using Connector = std::function<Result<std::unique_ptr<Connection>>()>;

}  // namespace epitaph::sql
