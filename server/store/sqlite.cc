#include "server/store/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <map>

#include "schema/base/deadline.h"
#include "schema/base/unique_fd.h"
#include "server/store/sqlite_functions.h"

namespace epitaph::sql {
namespace {

constexpr int64_t kApplicationId = 0x45504954;  // "EPIT"
constexpr std::chrono::milliseconds kBusyWait{10'000};
constexpr size_t kMostPrepared = 200;
constexpr off_t kReserveBytes = 4 << 20;
constexpr int kGrowthBytes = 64 << 10;

class SqliteRow final : public Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  bool is_null(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }
  int64_t number(int column) const override { return sqlite3_column_int64(statement_, column); }
  std::string_view bytes(int column) const override {
    sqlite3_value* value = sqlite3_column_value(statement_, column);
    const auto* data = static_cast<const char*>(sqlite3_value_blob(value));
    return {data, static_cast<size_t>(sqlite3_value_bytes(value))};
  }

 private:
  sqlite3_stmt* statement_;
};

class Sqlite final : public Connection {
 public:
  // An empty path means memory.
  static Result<std::unique_ptr<Sqlite>> open(const std::string& path) {
    // Counting allocations takes a lock for each.
    [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    auto self = std::make_unique<Sqlite>();
    self->path_ = path;
    // "./" keeps a name such as ":memory:" or "file:x" from meaning anything but a file.
    const std::string file = path.empty() ? ":memory:" : path[0] == '/' ? path : "./" + path;
    sqlite3* database = nullptr;
    const int code = sqlite3_open_v2(file.c_str(), &database,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    self->database_.reset(database);
    if (code != SQLITE_OK || !self->functions_.install(database)) return self->last_error();
    sqlite3_busy_timeout(database, kBusyWait.count());
    return self;
  }

  Dialect dialect() const override { return Dialect::kSqlite; }

  void begin(Access access) override {
    access_ = access;
    if (!is_writing()) return run("BEGIN");
    if (!std::exchange(has_written_, true)) run("PRAGMA cache_size = -49152");
    if (access == Access::kWrite) keep_reserve();
    run("BEGIN IMMEDIATE");
  }

  // In small steps, since each writes as many pages to the log as it frees.
  void shrink() override {
    for (bool more = true; more;) {
      begin(Access::kFree);
      const int64_t free = pragma("freelist_count");
      run("PRAGMA incremental_vacuum(512)");
      const int64_t left = pragma("freelist_count");
      more = finish() && left > 0 && left < free;
    }
  }

  // Whether the file has no tables yet. It is an error if it has those of another program.
  Result<bool> is_blank() {
    begin(Access::kRead);
    const bool blank = pragma("schema_version") == 0;
    const bool ours = pragma("application_id") == kApplicationId;
    const bool has_tables = number("SELECT 1 FROM sqlite_schema LIMIT 1").has_value();
    if (has_tables && !ours) fail(failure("{} is not a database of Epitaph", path_));
    if (auto read = finish(); !read) return read.error();
    return blank && !ours;
  }

  // Freed pages are cut from the file, so they need not be overwritten as well.
  Result<> configure(bool blank) {
    int growth = kGrowthBytes;
    sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_CHUNK_SIZE, &growth);
    std::string script = blank ? fmt::format(
                                     "PRAGMA auto_vacuum = INCREMENTAL;"
                                     "PRAGMA application_id = {};",
                                     kApplicationId)
                               : "";
    script +=
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 8192;"
        "PRAGMA journal_size_limit = 67108864; PRAGMA secure_delete = FAST";
    // Entering WAL mode beside another process fails at once, in spite of the busy timeout.
    const Deadline deadline = Deadline::after(kBusyWait);
    for (;;) {
      const int code = sqlite3_exec(database_.get(), script.c_str(), nullptr, nullptr, nullptr);
      if (code == SQLITE_OK) return {};
      if (code != SQLITE_BUSY || deadline.passed()) return last_error();
      sqlite3_sleep(5);
    }
  }

  Result<> copy_into(Sqlite& target) {
    target.run("PRAGMA journal_mode = OFF");
    sqlite3_backup* backup =
        sqlite3_backup_init(target.database_.get(), "main", database_.get(), "main");
    const int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    if (code != SQLITE_DONE) return failure("cannot copy {}: {}", path_, sqlite3_errstr(code));
    target.begin(Access::kRead);
    const auto verdict = target.bytes("PRAGMA quick_check(1)");
    if (verdict && *verdict != "ok") target.fail(failure("{} is damaged: {}", path_, *verdict));
    return target.finish();
  }

  // False if there was none.
  bool release_reserve() const { return unlink(reserve_path().c_str()) == 0; }

 private:
  using Prepared = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  bool is_writing() const { return access_ != Access::kRead && access_ != Access::kCopy; }
  std::string reserve_path() const { return path_ + "-reserve"; }

  // Even deleting writes to the log first. So nothing is added unless there is room for that.
  void keep_reserve() {
    const std::string path = reserve_path();
    const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (file && lseek(file.get(), 0, SEEK_END) == kReserveBytes) return;
    errno = file ? posix_fallocate(file.get(), 0, kReserveBytes) : errno;
    if (errno != 0) fail(errno == ENOSPC ? disk_full() : system_failure("cannot write {}", path));
  }

  // The file grows before the commit, so that the log can always be emptied into it.
  void commit() override {
    if (is_writing() && !path_.empty()) {
      sqlite3_int64 size = pragma("page_count") * pragma("page_size");
      if (sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_SIZE_HINT, &size) !=
          SQLITE_OK) {
        fail(disk_full());
      }
    }
    run("COMMIT");
  }

  void roll_back(const Error& error) override {
    execute("ROLLBACK", {});
    if (error.system_code != ENOSPC || !is_writing()) return;
    sqlite3_wal_checkpoint_v2(database_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                              nullptr);
    if (access_ == Access::kFree) release_reserve();
  }

  sqlite3_stmt* prepare(const std::string& text) {
    if (const auto known = prepared_.find(text); known != prepared_.end())
      return known->second.get();
    if (prepared_.size() == kMostPrepared) prepared_.clear();
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(database_.get(), in_dialect(text, dialect()).c_str(), -1, &statement,
                           nullptr) != SQLITE_OK) {
      fail(last_error());
      return nullptr;
    }
    return prepared_.emplace(text, Prepared(statement, sqlite3_finalize)).first->second.get();
  }

  void execute(const Statement& statement, const OnRow& on_row) override {
    if (sqlite3_stmt* prepared = prepare(statement.text()))
      step(prepared, statement.values(), on_row);
  }

  void execute_insert(std::string_view target, std::span<const Values> rows,
                      std::string_view conflict) override {
    const Statement values("?", rows[0]);
    sqlite3_stmt* prepared =
        prepare(fmt::format("INSERT INTO {} VALUES ({}) {}", target, values.text(), conflict));
    for (const Values& row : rows) {
      if (!failed()) step(prepared, row, {});
    }
  }

  void step(sqlite3_stmt* statement, const Values& values, const OnRow& on_row) {
    int index = 0;
    for (const Value& value : values) bind(statement, ++index, value);
    int code = SQLITE_OK;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW && !failed()) {
      if (on_row) on_row(SqliteRow(statement));
    }
    if (code != SQLITE_DONE) fail(last_error());
    sqlite3_reset(statement);
    functions_.end_statement();
  }

  static void bind(sqlite3_stmt* statement, int index, const Value& value) {
    if (const auto* number = std::get_if<int64_t>(&value)) {
      sqlite3_bind_int64(statement, index, *number);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC, SQLITE_UTF8);
    } else {
      // A null pointer would bind NULL.
      const std::string_view data = std::get<Bytes>(value).data;
      sqlite3_bind_blob64(statement, index, data.empty() ? "" : data.data(), data.size(),
                          SQLITE_STATIC);
    }
  }

  int64_t pragma(const std::string& name) { return number({"PRAGMA " + name}).value_or(0); }

  Error disk_full() const { return {path_ + ": " + sqlite3_errstr(SQLITE_FULL), ENOSPC}; }

  Error last_error() const {
    const int code = sqlite3_errcode(database_.get());
    const bool has_cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
    const int cause = has_cause ? sqlite3_system_errno(database_.get()) : 0;
    if (code == SQLITE_FULL || cause == ENOSPC) return disk_full();
    if (code == SQLITE_BUSY) return {path_ + ": " + sqlite3_errstr(code), EBUSY};
    return failure("{}: {}{}", path_, sqlite3_errmsg(database_.get()),
                   cause ? " (" + std::generic_category().message(cause) + ")" : "");
  }

  std::string path_;
  SqliteFunctions functions_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
  std::map<std::string, Prepared> prepared_;
  Access access_ = Access::kRead;
  bool has_written_ = false;
};

}  // namespace

Connector sqlite_connector(std::string path) {
  return [path = std::move(path)]() -> Result<std::unique_ptr<Connection>> {
    if (!UniqueFd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) &&
        errno != EEXIST) {
      return system_failure("cannot create {}", path);
    }
    auto connection = Sqlite::open(path);
    if (!connection) return connection.error();
    auto blank = (*connection)->is_blank();
    // The first reader makes the log's index.
    if (!blank && blank.error().system_code == ENOSPC && (*connection)->release_reserve()) {
      blank = (*connection)->is_blank();
    }
    if (!blank) return blank.error();
    if (auto configured = (*connection)->configure(*blank); !configured) return configured.error();
    return std::unique_ptr<Connection>(std::move(*connection));
  };
}

Result<std::unique_ptr<Connection>> sqlite_in_memory() {
  auto connection = Sqlite::open("");
  if (!connection) return connection.error();
  return std::unique_ptr<Connection>(std::move(*connection));
}

Result<> copy_sqlite_database(const std::string& from, const std::string& to) {
  auto source = Sqlite::open(from);
  if (!source) return source.error();
  const auto blank = (*source)->is_blank();
  if (!blank) return blank.error();
  if (*blank) return failure("{} is empty", from);
  auto target = Sqlite::open(to);
  if (!target) return target.error();
  return (*source)->copy_into(**target);
}

}  // namespace epitaph::sql
