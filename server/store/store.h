#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <semaphore>
#include <vector>

#include "server/store/migrations.h"
#include "server/store/writer.h"

namespace epitaph {

// The database. Thread-safe: it has one connection for writing and a few for reading. Other
// processes may use the same database at the same time.
class Store {
 public:
  // Creates or migrates the tables.
  static Result<std::unique_ptr<Store>> open(sql::Connector connector,
                                             const MigrationProgress& progress = {});

  // The body sees the database at one moment.
  Result<> read(const std::function<void(Reader&)>& body);
  // All of the body's changes are durable on return or, after an error, most likely none: a
  // connection that breaks during the commit leaves that open. If another writer is in the way, the
  // body is run again from its start. It may call read().
  Result<> write(const std::function<void(Writer&)>& body);
  // Like write(), for a body that only removes. It works on a full disk if it removes little
  // enough, and fails with ENOSPC otherwise.
  Result<> free_space(const std::function<void(Writer&)>& body);

 private:
  using Connection = std::unique_ptr<sql::Connection>;
  static constexpr int kReaders = 8;

  explicit Store(sql::Connector connector) : connector_(std::move(connector)) {}

  Result<Connection> take_connection();
  Result<> write(sql::Connection::Access access, const std::function<void(Writer&)>& body);

  sql::Connector connector_;

  std::counting_semaphore<kReaders> reader_slots_{kReaders};
  std::mutex idle_mutex_;
  std::vector<Connection> idle_;

  std::timed_mutex writer_mutex_;
  Connection writer_;
};

}  // namespace epitaph
