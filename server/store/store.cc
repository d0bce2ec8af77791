#include "server/store/store.h"

#include "server/store/migrations.h"

namespace epitaph {
namespace {

constexpr size_t kIdleConnections = 8;

}  // namespace

Result<std::unique_ptr<Store>> Store::open(sql::Connector connector) {
  auto connection = connector();
  if (!connection) return connection.error();
  if (auto migrated = migrate(**connection); !migrated) return migrated.error();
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

Result<> Store::read(const std::function<void(Snapshot&)>& body) {
  auto connection = take_connection();
  if (!connection) return connection.error();
  sql::Connection& sql = **connection;
  sql.begin(sql::Connection::Access::kRead);
  Snapshot snapshot(sql, &columns_);
  body(snapshot);
  Result<> result = sql.finish();
  const std::lock_guard lock(idle_mutex_);
  if (idle_.size() < kIdleConnections) idle_.push_back(std::move(*connection));
  return result;
}

Result<> Store::write(const std::function<void(Edit&)>& body) {
  const std::lock_guard lock(writer_mutex_);
  if (!writer_) {
    auto connection = take_connection();
    if (!connection) return connection.error();
    writer_ = std::move(*connection);
  }
  writer_->begin(sql::Connection::Access::kWrite);
  Edit edit(*writer_, columns_, terms_);
  if (!writer_->spoiled()) {
    body(edit);
    edit.finish();
  }
  Result<> result = writer_->finish();
  if (!result) terms_ = {};
  return result;
}

}  // namespace epitaph
