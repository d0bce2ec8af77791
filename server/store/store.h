#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "server/store/edit.h"

namespace epitaph {

// The database: one writer, and any number of readers beside it. Thread-safe, and other processes
// may use the same database at the same time.
class Store {
 public:
  // Creates or migrates the tables.
  static Result<std::unique_ptr<Store>> open(sql::Connector connector);

  Result<> read(const std::function<void(Snapshot&)>& body);
  // All of the body's changes are durable on return or, after an error, most likely none: a
  // connection that breaks during the commit leaves that open. The body may call read().
  Result<> write(const std::function<void(Edit&)>& body);

  struct Arrival {
    std::string_view service;
    std::string_view id;
  };
  // Like write(), for a body that files these reports, but beside other processes that write to
  // other shards. It runs the body a second time if that needs the whole database after all.
  Result<> write_beside(std::span<const Arrival> arrivals, const std::function<void(Edit&)>& body);

 private:
  using Connection = std::unique_ptr<sql::Connection>;

  explicit Store(sql::Connector connector) : connector_(std::move(connector)) {}

  Result<Connection> take_connection();
  Result<> connect_writer();
  // With the writer's transaction begun.
  Result<> run(Edit& edit, const std::function<void(Edit&)>& body);

  sql::Connector connector_;
  size_t shards_ = 0;
  ColumnCache columns_;

  std::mutex idle_mutex_;
  std::vector<Connection> idle_;

  std::mutex writer_mutex_;
  Connection writer_;
  int64_t writer_connects_ = 0;
  TermCache terms_;
};

}  // namespace epitaph
