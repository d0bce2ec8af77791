#include "server/store/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <filesystem>
#include <map>

#include "schema/base/deadline.h"
#include "schema/base/unique_fd.h"

namespace epitaph::sql {
namespace {

constexpr int64_t kApplicationId = 0x45504954;  // "EPIT"
constexpr std::chrono::milliseconds kBusyWait{10'000};

class SqliteRow final : public Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t number(int column) const override { return sqlite3_column_int64(statement_, column); }
  std::string_view bytes(int column) const override {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

class Sqlite final : public Connection {
 public:
  static Result<std::unique_ptr<Sqlite>> open(const std::string& path) {
    // Counting allocations takes a lock for each.
    [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    auto self = std::make_unique<Sqlite>();
    self->path_ = path;
    // "./" keeps a name such as ":memory:" or "file:x" from meaning anything but a file.
    const std::string file = path.starts_with('/') ? path : "./" + path;
    if (sqlite3_open_v2(file.c_str(), &self->database_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        nullptr) != SQLITE_OK) {
      return self->last_error();
    }
    sqlite3_busy_timeout(self->database_, kBusyWait.count());
    return self;
  }

  ~Sqlite() override {
    for (const auto& [text, statement] : statements_) sqlite3_finalize(statement);
    sqlite3_close(database_);
  }

  void begin(Access access) override {
    if (access != Access::kRead && !std::exchange(has_written_, true)) {
      run("PRAGMA cache_size = -32768");
    }
    run(access == Access::kRead ? "BEGIN" : "BEGIN IMMEDIATE");
  }

  // A file has one writer at a time.
  void lock(int64_t /*number*/) override {}
  size_t shards() const override { return 1; }

  std::string in_dialect(std::string_view definition) const override {
    return std::string(definition);
  }

  uint64_t used_bytes() override {
    return (pragma("page_count") - pragma("freelist_count")) * pragma("page_size");
  }

  void shrink() override { run("PRAGMA incremental_vacuum"); }

  // Whether the file has no tables yet. It is an error if it has those of another program.
  Result<bool> is_blank() {
    begin(Access::kRead);
    const bool blank = pragma("schema_version") == 0;
    const bool ours = pragma("application_id") == kApplicationId;
    const bool has_tables = number("SELECT 1 FROM sqlite_schema LIMIT 1").has_value();
    if (has_tables && !ours) spoil(failure("{} is not a database of Epitaph", path_));
    if (auto read = finish(); !read) return read.error();
    return blank && !ours;
  }

  Result<> configure(bool blank) {
    std::string script = blank ? fmt::format(
                                     "PRAGMA auto_vacuum = INCREMENTAL;"
                                     "PRAGMA application_id = {};",
                                     kApplicationId)
                               : "";
    script +=
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 8192;"
        "PRAGMA journal_size_limit = 67108864";
    // Entering WAL mode beside another process fails at once, in spite of the busy timeout.
    const Deadline deadline = Deadline::after(kBusyWait);
    for (;;) {
      const int code = sqlite3_exec(database_, script.c_str(), nullptr, nullptr, nullptr);
      if (code == SQLITE_OK) return {};
      if (code != SQLITE_BUSY || deadline.passed()) return last_error();
      sqlite3_sleep(5);
    }
  }

  Result<> copy_into(Sqlite& target) {
    sqlite3_backup* backup = sqlite3_backup_init(target.database_, "main", database_, "main");
    const int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    if (code != SQLITE_DONE) return failure("cannot copy {}: {}", path_, sqlite3_errstr(code));
    target.begin(Access::kRead);
    const auto verdict = target.bytes("PRAGMA quick_check(1)");
    if (verdict && *verdict != "ok") target.spoil(failure("{} is damaged: {}", path_, *verdict));
    return target.finish();
  }

 private:
  void execute(std::string_view text, Values values, const OnRow& on_row) override {
    auto known = statements_.find(text);
    if (known == statements_.end()) {
      sqlite3_stmt* prepared = nullptr;
      if (sqlite3_prepare_v2(database_, text.data(), static_cast<int>(text.size()), &prepared,
                             nullptr) != SQLITE_OK) {
        return spoil(last_error());
      }
      known = statements_.emplace(text, prepared).first;
    }
    sqlite3_stmt* statement = known->second;
    int index = 0;
    for (const Value& value : values) bind(statement, ++index, value);
    int code = SQLITE_OK;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
      if (on_row) on_row(SqliteRow(statement));
    }
    if (code != SQLITE_DONE) spoil(last_error());
    sqlite3_reset(statement);
  }

  static void bind(sqlite3_stmt* statement, int index, const Value& value) {
    // A null pointer would bind NULL.
    const auto start = [](std::string_view data) { return data.empty() ? "" : data.data(); };
    if (const auto* number = std::get_if<int64_t>(&value.content)) {
      sqlite3_bind_int64(statement, index, *number);
    } else if (const auto* text = std::get_if<std::string_view>(&value.content)) {
      sqlite3_bind_text64(statement, index, start(*text), text->size(), SQLITE_STATIC, SQLITE_UTF8);
    } else {
      const std::string_view data = std::get<Bytes>(value.content).data;
      sqlite3_bind_blob64(statement, index, start(data), data.size(), SQLITE_STATIC);
    }
  }

  int64_t pragma(const std::string& name) { return number("PRAGMA " + name).value_or(0); }

  Error last_error() const {
    const int code = sqlite3_errcode(database_);
    const int cause = sqlite3_system_errno(database_);
    const bool has_cause = cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
    return failure("{}: {}{}", path_, sqlite3_errmsg(database_),
                   has_cause ? " (" + std::generic_category().message(cause) + ")" : "");
  }

  std::string path_;
  sqlite3* database_ = nullptr;
  std::map<std::string, sqlite3_stmt*, std::less<>> statements_;
  bool has_written_ = false;
};

UniqueFd create_private(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

Result<> copy_to_new_file(Sqlite& source, const std::string& path) {
  if (!create_private(path)) return system_failure("cannot create {}", path);
  auto target = Sqlite::open(path);
  if (!target) return target.error();
  return source.copy_into(**target);
}

}  // namespace

Connector sqlite_connector(std::string path) {
  return [path = std::move(path)]() -> Result<std::unique_ptr<Connection>> {
    if (!create_private(path) && errno != EEXIST) return system_failure("cannot create {}", path);
    auto connection = Sqlite::open(path);
    if (!connection) return connection.error();
    const auto blank = (*connection)->is_blank();
    if (!blank) return blank.error();
    if (auto configured = (*connection)->configure(*blank); !configured) return configured.error();
    return std::unique_ptr<Connection>(std::move(*connection));
  };
}

Result<> copy_sqlite_database(const std::string& from, const std::string& to) {
  // SQLite would replay a log that an earlier database left under this name.
  for (const std::string& path : {to, to + "-wal"}) {
    if (access(path.c_str(), F_OK) == 0) return failure("{} exists: move it away first", path);
  }
  auto source = Sqlite::open(from);
  if (!source) return source.error();
  const auto blank = (*source)->is_blank();
  if (!blank) return blank.error();
  if (*blank) return failure("{} is empty", from);

  const std::string partial = fmt::format("{}.partial-{}", to, getpid());
  Result<> copied = copy_to_new_file(**source, partial);
  if (copied && link(partial.c_str(), to.c_str()) != 0) {
    copied = system_failure("cannot create {}", to);
  }
  unlink(partial.c_str());
  if (!copied) return copied;
  const auto parent = std::filesystem::absolute(to).parent_path();
  const UniqueFd directory(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fsync(directory.get()) != 0) return system_failure("cannot sync {}", parent.string());
  return {};
}

}  // namespace epitaph::sql
