#include "server/postgres/postgres.h"

#include <endian.h>
#include <libpq-fe.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "schema/text/text.h"

namespace epitaph::sql {
namespace {

constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kText = 25;
constexpr int kBinary = 1;
constexpr size_t kShards = 16;
constexpr size_t kMostSentAhead = 512;

using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

class PostgresRow final : public Row {
 public:
  PostgresRow(const PGresult* reply, int row) : reply_(reply), row_(row) {}

  // An integer of any width, big-endian.
  int64_t number(int column) const override {
    const std::string_view data = bytes(column);
    uint64_t value = !data.empty() && data[0] & 0x80 ? UINT64_MAX : 0;
    for (const unsigned char byte : data) value = value << 8 | byte;
    return static_cast<int64_t>(value);
  }
  std::string_view bytes(int column) const override {
    return {PQgetvalue(reply_, row_, column),
            static_cast<size_t>(PQgetlength(reply_, row_, column))};
  }

 private:
  const PGresult* reply_;
  int row_;
};

// Values in libpq's binary form.
struct Parameters {
  explicit Parameters(Values values) {
    numbers.reserve(values.size());
    for (const Value& value : values) {
      if (const auto* number = std::get_if<int64_t>(&value.content)) {
        add(kBigint, {reinterpret_cast<const char*>(&numbers.emplace_back(htobe64(*number))), 8});
      } else if (const auto* text = std::get_if<std::string_view>(&value.content)) {
        add(kText, *text);
      } else {
        add(kBytea, std::get<Bytes>(value.content).data);
      }
    }
  }

  int count() const { return static_cast<int>(types.size()); }

  void add(Oid type, std::string_view data) {
    types.push_back(type);
    starts.push_back(data.empty() ? "" : data.data());
    sizes.push_back(static_cast<int>(data.size()));
    formats.push_back(kBinary);
  }

  std::vector<uint64_t> numbers;
  std::vector<Oid> types;
  std::vector<const char*> starts;
  std::vector<int> sizes;
  std::vector<int> formats;
};

class Postgres final : public Connection {
 public:
  explicit Postgres(std::string url) : url_(std::move(url)) {}

  Result<> connect() {
    // The URL comes last, so what it says overrides these.
    const std::array<const char*, 8> keys = {
        "target_session_attrs",      "connect_timeout", "tcp_user_timeout", "keepalives_idle",
        "fallback_application_name", "client_encoding", "dbname",           nullptr};
    const std::array<const char*, 8> values = {"read-write",     "5",    "30000",      "15",
                                               "epitaph-server", "UTF8", url_.c_str(), nullptr};
    // libpq's own message would quote the URL, with its password.
    PQconninfoOption* parsed = PQconninfoParse(url_.c_str(), nullptr);
    if (!parsed) return failure("the PostgreSQL URL is malformed");
    PQconninfoFree(parsed);
    prepared_.clear();
    sent_ahead_ = 0;
    ++connects_;
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
    if (lost()) return last_error();
    PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
    // An acknowledgement deletes the only other copy of a report, so a commit must be durable. A
    // server that freezes must not hold the writer's lock for ever.
    const bool configured = script(
        "SELECT set_config('synchronous_commit', 'on', false) "
        "WHERE current_setting('synchronous_commit') = 'off';"
        "SET lock_timeout = '30s'; SET idle_in_transaction_session_timeout = '5min';"
        "SET jit = off");
    return configured ? Result<>() : last_error();
  }

  void begin(Access access) override {
    const char* start = opening(access);
    if (script(start)) return;
    if (lost()) {
      if (auto connected = connect(); !connected) return spoil(connected.error());
      if (script(start)) return;
    }
    spoil(last_error());
  }

  // Locks with two keys are apart from the one that begin() takes.
  void lock(int64_t number) override {
    run("SELECT pg_advisory_xact_lock(x'45504954'::int, ?1::int)", {number});
  }

  int64_t connects() const override { return connects_; }
  size_t shards() const override { return kShards; }

  std::string in_dialect(std::string_view definition) const override {
    std::string text(definition);
    RE2::GlobalReplace(&text, "\\bINTEGER\\b", "BIGINT");
    RE2::GlobalReplace(&text, "\\bBLOB\\b", "BYTEA");
    RE2::GlobalReplace(&text, "\\bTEXT\\b", "TEXT COLLATE \"C\"");
    RE2::GlobalReplace(&text, " WITHOUT ROWID", "");
    return text;
  }

  // Freed rows keep their space on disk, so the bodies are counted by their own size.
  uint64_t used_bytes() override {
    return number(
               "SELECT CAST(pg_database_size(current_database()) + "
               "(SELECT sum(body_bytes) FROM shards) - sum(pg_table_size(relid)) AS BIGINT) FROM "
               "(SELECT relid FROM pg_partition_tree('bodies') UNION SELECT 'bodies') AS parts")
        .value_or(0);
  }

  // Autovacuum sees to it.
  void shrink() override {}

 private:
  static const char* opening(Access access) {
    switch (access) {
      case Access::kRead:
        return "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
      case Access::kWriteBeside:
        return "BEGIN ISOLATION LEVEL READ COMMITTED;"
               "SELECT pg_advisory_xact_lock_shared(x'45504954'::bigint)";
      default:
        return "BEGIN ISOLATION LEVEL READ COMMITTED;"
               "SELECT pg_advisory_xact_lock(x'45504954'::bigint)";
    }
  }

  // The statement's name, or null if the transaction is spoiled.
  const std::string* prepare(std::string_view statement, const Parameters& parameters) {
    if (const auto known = prepared_.find(statement); known != prepared_.end()) {
      return &known->second;
    }
    catch_up();
    std::string text(statement);
    std::ranges::replace(text, '?', '$');
    // SQLite's LIKE ignores the case of ASCII letters, as ILIKE does in the C collation.
    RE2::GlobalReplace(&text, " LIKE ", " ILIKE ");
    const std::string name = fmt::format("s{}", prepared_.size());
    const Reply reply(PQprepare(connection_.get(), name.c_str(), text.c_str(), parameters.count(),
                                parameters.types.data()),
                      PQclear);
    if (succeeded(reply)) return &prepared_.emplace(statement, name).first->second;
    spoil(last_error());
    return nullptr;
  }

  // Statements go into a pipeline, so only one whose rows are wanted costs a round trip.
  void execute(std::string_view statement, Values values, const OnRow& on_row) override {
    const Parameters parameters(values);
    const std::string* name = prepare(statement, parameters);
    if (!name) return;
    if (!PQenterPipelineMode(connection_.get()) ||
        !PQsendQueryPrepared(connection_.get(), name->c_str(), parameters.count(),
                             parameters.starts.data(), parameters.sizes.data(),
                             parameters.formats.data(), kBinary)) {
      return spoil(last_error());
    }
    if (++sent_ahead_ < kMostSentAhead && !on_row) return;
    const Reply reply = last_reply();
    for (int row = 0; on_row && !spoiled() && row < PQntuples(reply.get()); ++row)
      on_row(PostgresRow(reply.get(), row));
  }

  void catch_up() override { last_reply(); }

  // Waits for the replies to all that was sent, and leaves the pipeline.
  Reply last_reply() {
    PGconn* connection = connection_.get();
    Reply reply(nullptr, PQclear);
    if (PQpipelineStatus(connection) == PQ_PIPELINE_OFF) return reply;
    bool sound = PQpipelineSync(connection);
    for (; sound && sent_ahead_ > 0; --sent_ahead_) {
      reply.reset(PQgetResult(connection));
      if (!succeeded(reply)) spoil(last_error());
      // A null ends each statement's results.
      sound = !lost() && !Reply(PQgetResult(connection), PQclear);
    }
    if (sound) PQclear(PQgetResult(connection));
    if (!sound || !PQexitPipelineMode(connection)) {
      spoil(last_error());
      // The next transaction connects again.
      connection_.reset();
      sent_ahead_ = 0;
    }
    return reply;
  }

  static bool succeeded(const Reply& reply) {
    const ExecStatusType status = PQresultStatus(reply.get());
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
  }

  bool script(const char* text) {
    return succeeded(Reply(PQexec(connection_.get(), text), PQclear));
  }
  bool lost() const { return PQstatus(connection_.get()) != CONNECTION_OK; }

  Error last_error() const {
    std::string_view message = PQerrorMessage(connection_.get());
    return failure("PostgreSQL: {}", take_line(message));
  }

  std::string url_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::map<std::string, std::string, std::less<>> prepared_;
  size_t sent_ahead_ = 0;
  int64_t connects_ = 0;
};

}  // namespace

bool is_postgres_url(std::string_view database) {
  return database.starts_with("postgresql://") || database.starts_with("postgres://");
}

Connector postgres_connector(std::string url) {
  return [url = std::move(url)]() -> Result<std::unique_ptr<Connection>> {
    auto connection = std::make_unique<Postgres>(url);
    if (auto connected = connection->connect(); !connected) return connected.error();
    return std::unique_ptr<Connection>(std::move(connection));
  };
}

}  // namespace epitaph::sql
