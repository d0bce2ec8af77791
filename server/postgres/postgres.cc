#include "server/postgres/postgres.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <vector>

#include "schema/base/deadline.h"
#include "schema/text/text.h"
#include "server/postgres/parameters.h"

namespace epitaph::sql {
namespace {

using namespace std::chrono_literals;

constexpr int kBinary = 1;
// How long the database may stay silent. It ends a statement itself a little sooner.
constexpr std::chrono::seconds kBeginWait = 5s;
constexpr std::chrono::seconds kStatementWait = 35s;
constexpr std::chrono::seconds kBulkWait = 1h;
constexpr std::chrono::seconds kWaitWhenStopping = 2s;

// An acknowledgement deletes the only other copy of a report, so a commit must be durable. A server
// that freezes must not hold its rows for ever.
constexpr std::string_view kBegin =
    "BEGIN ISOLATION LEVEL {}; SET LOCAL statement_timeout = '{}'; SET LOCAL jit = off;"
    "SET LOCAL idle_in_transaction_session_timeout = '5min'; SET LOCAL work_mem = '128MB';"
    "SET LOCAL parallel_tuple_cost = 0.01; SELECT set_config('synchronous_commit', 'on', true) "
    "WHERE current_setting('synchronous_commit') = 'off'";

using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

class PostgresRow final : public Row {
 public:
  explicit PostgresRow(const PGresult* reply) : reply_(reply) {}

  bool is_null(int column) const override { return PQgetisnull(reply_, 0, column); }
  // An integer of any width, big-endian.
  int64_t number(int column) const override {
    const std::string_view data = bytes(column);
    uint64_t value = !data.empty() && data[0] & 0x80 ? UINT64_MAX : 0;
    for (const unsigned char byte : data) value = value << 8 | byte;
    return static_cast<int64_t>(value);
  }
  std::string_view bytes(int column) const override {
    return {PQgetvalue(reply_, 0, column), static_cast<size_t>(PQgetlength(reply_, 0, column))};
  }

 private:
  const PGresult* reply_;
};

std::string with_numbered_parameters(std::string_view text) {
  std::string numbered;
  int count = 0;
  for (const char c : text) {
    numbered += c == '?' ? '$' : c;
    if (c == '?') numbered += std::to_string(++count);
  }
  return numbered;
}

int code_of(const PGresult* reply) {
  const char* field = PQresultErrorField(reply, PG_DIAG_SQLSTATE);
  const std::string_view state = field ? field : "";
  // A key that another writer has just added, a serialization failure, or a deadlock.
  if (state == "23505" || state == "40001" || state == "40P01") return EAGAIN;
  return state == "53100" ? ENOSPC : 0;
}

class Postgres final : public Connection {
 public:
  Postgres(std::string url, std::stop_token stopping)
      : url_(std::move(url)), stopping_(std::move(stopping)) {}

  Result<> connect() {
    if (stopping_.stop_requested()) return failure("the server is stopping");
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
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
    if (lost() || PQsetnonblocking(connection_.get(), 1) != 0) return last_error();
    PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
    return {};
  }

  Dialect dialect() const override { return Dialect::kPostgres; }

  void begin(Access access) override {
    const bool reads = access == Access::kRead || access == Access::kCopy;
    const bool bulk = access == Access::kCopy || access == Access::kMigrate;
    const std::string script = fmt::format(
        kBegin, reads ? "REPEATABLE READ READ ONLY" : "READ COMMITTED", bulk ? "0" : "30s");
    const auto start = [&] { return receive(PQsendQuery(connection_.get(), script.c_str()), {}); };
    patience_ = kBeginWait;
    Result<> begun = start();
    if (!begun && lost() && begun.error().system_code != ETIMEDOUT) {
      begun = connect();
      if (begun) begun = start();
    }
    if (!begun) fail(begun.error());
    patience_ = bulk ? kBulkWait : kStatementWait;
  }

 private:
  void execute(const Statement& statement, const OnRow& on_row) override {
    Parameters parameters;
    for (const Value& value : statement.values()) parameters.add(value);
    send(statement.text(), parameters, on_row);
  }

  void execute_insert(std::string_view target, std::span<const Values> rows,
                      std::string_view conflict) override {
    Parameters parameters;
    for (size_t column = 0; column < rows[0].size(); ++column) parameters.add_column(rows, column);
    send(fmt::format("INSERT INTO {} SELECT * FROM unnest({}) {}", target,
                     Statement("?", rows[0]).text(), conflict),
         parameters, {});
  }

  // The statement has no name, since a pooler would lose it.
  void send(std::string_view text, const Parameters& parameters, const OnRow& on_row) {
    const std::vector<int> formats(parameters.types.size(), kBinary);
    const bool sent = PQsendQueryParams(
        connection_.get(), with_numbered_parameters(in_dialect(text, dialect())).c_str(),
        static_cast<int>(formats.size()), parameters.types.data(), parameters.starts.data(),
        parameters.sizes.data(), formats.data(), kBinary);
    if (sent && on_row) PQsetSingleRowMode(connection_.get());
    if (auto received = receive(sent, on_row); !received) fail(received.error());
  }

  Result<> receive(bool sent, const OnRow& on_row) {
    if (!sent) return disconnect(last_error());
    for (Result<> outcome;;) {
      if (auto ready = wait_for_reply(); !ready) return disconnect(ready.error());
      const Reply reply(PQgetResult(connection_.get()), PQclear);
      if (!reply) return outcome;
      const ExecStatusType status = PQresultStatus(reply.get());
      if (status == PGRES_SINGLE_TUPLE && !failed()) {
        on_row(PostgresRow(reply.get()));
      } else if (status == PGRES_FATAL_ERROR && outcome) {
        outcome = Error{last_error().message, code_of(reply.get())};
      }
    }
  }

  // libpq's own waits have no end.
  Result<> wait_for_reply() {
    PGconn* connection = connection_.get();
    for (auto heard = Deadline::Clock::now(); PQisBusy(connection);) {
      const int unsent = PQflush(connection);
      if (unsent < 0) return last_error();
      pollfd socket{PQsocket(connection), static_cast<short>(unsent ? POLLIN | POLLOUT : POLLIN)};
      const auto patience = stopping_.stop_requested() ? kWaitWhenStopping : patience_;
      if (!PQisBusy(connection)) break;
      if (poll(&socket, 1, 200) > 0) {
        if (!PQconsumeInput(connection)) return last_error();
        heard = Deadline::Clock::now();
      } else if (Deadline::Clock::now() - heard > patience) {
        return Error{fmt::format("PostgreSQL gave no answer in {} s", patience.count()), ETIMEDOUT};
      }
    }
    return {};
  }

  // The next transaction connects again.
  Error disconnect(Error error) {
    connection_.reset();
    return error;
  }

  bool lost() const { return PQstatus(connection_.get()) != CONNECTION_OK; }

  Error last_error() const {
    std::string_view message = PQerrorMessage(connection_.get());
    return failure("PostgreSQL: {}", take_line(message));
  }

  std::string url_;
  std::stop_token stopping_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::chrono::seconds patience_ = kStatementWait;
};

}  // namespace

bool is_postgres_url(std::string_view database) {
  return database.starts_with("postgresql://") || database.starts_with("postgres://");
}

Connector postgres_connector(std::string url, std::stop_token stopping) {
  return [url = std::move(url),
          stopping = std::move(stopping)]() -> Result<std::unique_ptr<Connection>> {
    auto connection = std::make_unique<Postgres>(url, stopping);
    if (auto connected = connection->connect(); !connected) return connected.error();
    return std::unique_ptr<Connection>(std::move(connection));
  };
}

}  // namespace epitaph::sql
