// Each mode prints reports a second.
//   server_load fill ADDRESS COUNT     small reports, in large batches
//   server_load upload ADDRESS COUNT   8 KB reports, one a call, 64 calls at a time
//   server_load batch ADDRESS COUNT    8 KB reports, 64 a call, 4 calls at a time
//   server_load sqlite FILE COUNT      the same bytes straight into SQLite, 64 a commit
#include <grpcpp/grpcpp.h>
#include <sqlite3.h>

#include <chrono>

#include "epitaph/v1/ingest.grpc.pb.h"
#include "schema/channel/channel.h"
#include "tests/server_bench/fleet.h"

namespace epitaph {
namespace {

constexpr size_t kReportBytes = 8192;
constexpr int kGroup = 64;

using Source = std::function<std::string()>;

struct Call {
  grpc::ClientContext context;
  grpc::Status status;
  v1::UploadResponse one;
  v1::UploadBatchResponse many;

  bool stored() const {
    const auto is_stored = [](auto& result) {
      return result.outcome() == v1::UploadResponse::STORED;
    };
    return status.ok() && (many.results().empty() ? is_stored(one)
                                                  : std::ranges::all_of(many.results(), is_stored));
  }
};

Result<> upload(const std::string& address, int count, int per_call, int at_once,
                const Source& next) {
  const auto channels = open_channels({.servers = address});
  if (!channels) return channels.error();
  const auto stub = v1::Ingest::NewStub(channels->front().channel);
  grpc::CompletionQueue queue;
  Result<> result;
  for (int under_way = 0; count > 0 || under_way > 0;) {
    for (; count > 0 && under_way < at_once; ++under_way) {
      auto* call = new Call;
      if (per_call == 1) {
        v1::UploadRequest request;
        request.set_report(next());
        --count;
        stub->AsyncUpload(&call->context, request, &queue)->Finish(&call->one, &call->status, call);
        continue;
      }
      v1::UploadBatchRequest request;
      for (; count > 0 && request.reports_size() < per_call; --count) request.add_reports(next());
      stub->AsyncUploadBatch(&call->context, request, &queue)
          ->Finish(&call->many, &call->status, call);
    }
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    --under_way;
    const std::unique_ptr<Call> call(static_cast<Call*>(tag));
    if (!call->stored()) {
      result = failure("not stored: {}", call->status.error_message());
      count = 0;
    }
  }
  return result;
}

Result<> insert(const std::string& path, int count, const Source& next) {
  sqlite3* database = nullptr;
  sqlite3_stmt* statement = nullptr;
  const auto run = [&](const char* sql) {
    return sqlite3_exec(database, sql, nullptr, nullptr, nullptr) == SQLITE_OK;
  };
  bool ok = sqlite3_open(path.c_str(), &database) == SQLITE_OK &&
            run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "CREATE TABLE reports (id BLOB UNIQUE, data BLOB); BEGIN") &&
            sqlite3_prepare_v2(database, "INSERT INTO reports VALUES (randomblob(16), ?1)", -1,
                               &statement, nullptr) == SQLITE_OK;
  for (int done = 1; ok && done <= count; ++done) {
    const std::string bytes = next();
    sqlite3_bind_blob64(statement, 1, bytes.data(), bytes.size(), SQLITE_STATIC);
    ok = sqlite3_step(statement) == SQLITE_DONE && sqlite3_reset(statement) == SQLITE_OK &&
         (done % kGroup != 0 || run("COMMIT; BEGIN"));
  }
  Result<> result = ok && run("COMMIT") ? Result<>() : Error{sqlite3_errmsg(database)};
  sqlite3_finalize(statement);
  sqlite3_close(database);
  return result;
}

Result<> run(const std::string& mode, const std::string& where, int count) {
  Fleet fleet(count);
  std::vector<std::string> ready;
  for (int i = 0; mode != "fill" && i < count; ++i) ready.push_back(fleet.next(kReportBytes));
  size_t taken = 0;
  const Source next = [&] { return ready.empty() ? fleet.next(0) : std::move(ready[taken++]); };

  const auto start = std::chrono::steady_clock::now();
  Result<> result = mode == "sqlite"   ? insert(where, count, next)
                    : mode == "upload" ? upload(where, count, 1, kGroup, next)
                    : mode == "batch"  ? upload(where, count, kGroup, 4, next)
                                       : upload(where, count, 1000, 3, next);
  const std::chrono::duration<double> taken_time = std::chrono::steady_clock::now() - start;
  if (result) fmt::print("{:.0f}\n", count / taken_time.count());
  return result;
}

}  // namespace
}  // namespace epitaph

int main(int argc, char** argv) {
  const auto result = argc == 4 ? epitaph::run(argv[1], argv[2], std::stoi(argv[3]))
                                : epitaph::failure("usage: server_load MODE ADDRESS|FILE COUNT");
  if (!result) fmt::print(stderr, "{}\n", result.error().message);
  return result ? 0 : 1;
}
