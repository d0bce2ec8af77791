#include "server/store/store.h"

#include <absl/cleanup/cleanup.h>

namespace epitaph {
namespace {

using Access = sql::Connection::Access;

constexpr std::chrono::seconds kLongestWait{30};
constexpr int kMostAttempts = 20;

Error busy() { return failure("the database is busy"); }

}  // namespace

Result<std::unique_ptr<Store>> Store::open(sql::Connector connector,
                                           const MigrationProgress& progress) {
  auto connection = connector();
  if (!connection) return connection.error();
  if (auto migrated = migrate(**connection, progress); !migrated) return migrated.error();
  std::unique_ptr<Store> store(new Store(std::move(connector)));
  store->idle_.push_back(std::move(*connection));
  return store;
}

Result<Store::Connection> Store::take_connection() {
  std::unique_lock lock(idle_mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return connector_();
  }
  Connection connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

Result<> Store::read(const std::function<void(Reader&)>& body) {
  if (!reader_slots_.try_acquire_for(kLongestWait)) return busy();
  const absl::Cleanup leave = [&] { reader_slots_.release(); };
  auto connection = take_connection();
  if (!connection) return connection.error();
  sql::Connection& sql = **connection;
  sql.begin(Access::kRead);
  Reader reader(sql);
  body(reader);
  Result<> result = sql.finish();
  const std::lock_guard lock(idle_mutex_);
  idle_.push_back(std::move(*connection));
  return result;
}

Result<> Store::write(const std::function<void(Writer&)>& body) {
  return write(Access::kWrite, body);
}

Result<> Store::free_space(const std::function<void(Writer&)>& body) {
  return write(Access::kFree, body);
}

Result<> Store::write(Access access, const std::function<void(Writer&)>& body) {
  const std::unique_lock lock(writer_mutex_, kLongestWait);
  if (!lock) return busy();
  // It is put back only at the end, so that an exception closes it, and with it the transaction.
  Result<Connection> connection = writer_ ? std::move(writer_) : take_connection();
  if (!connection) return connection.error();
  sql::Connection& sql = **connection;
  Result<> result;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    sql.begin(access);
    if (Writer writer(sql); !sql.failed()) {
      body(writer);
      writer.finish();
    }
    result = sql.finish();
    const int code = result ? 0 : result.error().system_code;
    // A full disk has made the connection give up what room it could.
    if (code != EAGAIN && (code != ENOSPC || attempt > 0)) break;
  }
  if (result && access == Access::kFree) sql.shrink();
  writer_ = std::move(*connection);
  return result;
}

}  // namespace epitaph
