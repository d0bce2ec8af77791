#include "server/store/store.h"

#include "server/store/migrations.h"

namespace epitaph {
namespace {

constexpr size_t kIdleConnections = 8;
// Each takes a lock, and a database has room for few.
constexpr size_t kMostArrivalsBeside = 256;

}  // namespace

Result<std::unique_ptr<Store>> Store::open(sql::Connector connector) {
  auto connection = connector();
  if (!connection) return connection.error();
  if (auto migrated = migrate(**connection); !migrated) return migrated.error();
  std::unique_ptr<Store> store(new Store(std::move(connector)));
  store->idle_.push_back(std::move(*connection));
  const auto read =
      store->read([&](Snapshot& snapshot) { store->shards_ = snapshot.frontier().size(); });
  if (!read) return read.error();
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

Result<> Store::connect_writer() {
  if (writer_) return {};
  auto connection = take_connection();
  if (!connection) return connection.error();
  writer_ = std::move(*connection);
  return {};
}

Result<> Store::run(Edit& edit, const std::function<void(Edit&)>& body) {
  // The database may now be a standby, or a backup, that lacks the latest terms.
  if (std::exchange(writer_connects_, writer_->connects()) != writer_->connects()) {
    terms_.codes.clear();
  }
  if (!writer_->spoiled()) {
    body(edit);
    edit.finish();
  }
  Result<> result = writer_->finish();
  for (const std::string& key : std::exchange(terms_.uncommitted, {})) {
    if (!result) terms_.codes.erase(key);
  }
  return result;
}

Result<> Store::write(const std::function<void(Edit&)>& body) {
  const std::lock_guard lock(writer_mutex_);
  if (auto connected = connect_writer(); !connected) return connected;
  writer_->begin(sql::Connection::Access::kWrite);
  Edit edit(*writer_, columns_, terms_, std::nullopt);
  return run(edit, body);
}

Result<> Store::write_beside(std::span<const Arrival> arrivals,
                             const std::function<void(Edit&)>& body) {
  if (shards_ == 1 || arrivals.size() > kMostArrivalsBeside) return write(body);
  // An id has a lock too, since two copies of one report may name different services. All writers
  // take their locks in order, so no two wait for each other.
  std::set<size_t> shards;
  std::set<int64_t> locks;
  for (const auto& [service, id] : arrivals) {
    shards.insert(shard_of_service(service, shards_));
    int64_t hash = 0;
    for (const char digit : id) hash = (hash * 37 + digit) % 2'147'483'647;
    locks.insert(hash);
  }
  locks.insert(shards.begin(), shards.end());

  std::unique_lock lock(writer_mutex_);
  if (auto connected = connect_writer(); !connected) return connected;
  writer_->begin(sql::Connection::Access::kWriteBeside);
  for (const int64_t number : locks) writer_->lock(number);
  Edit edit(*writer_, columns_, terms_, std::move(shards));
  Result<> result = run(edit, body);
  lock.unlock();
  return edit.must_be_alone() ? write(body) : result;
}

}  // namespace epitaph
