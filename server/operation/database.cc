#include "server/operation/database.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "schema/base/unique_fd.h"
#include "server/postgres/postgres.h"
#include "server/store/copy.h"
#include "server/store/sqlite.h"

namespace epitaph {
namespace {

// The copy that is under way, and the files that SQLite and the store keep beside it.
std::array<std::string, 5> partial_files;

void remove_partial_files() {
  for (const std::string& path : partial_files) unlink(path.c_str());
}

void clean_up_and_end(int signal) {
  remove_partial_files();
  _exit(128 + signal);
}

Result<> copy_contents(const std::string& from, const std::string& to) {
  if (sql::is_postgres_url(from) || sql::is_postgres_url(to)) {
    return copy_store(connector_for(from), connector_for(to));
  }
  return sql::copy_sqlite_database(from, to);
}

// The partial file always has the same name, so a copy replaces what a killed one has left.
Result<> copy_to_file(const std::string& from, const std::string& to) {
  // SQLite would replay a log that an earlier database left under this name.
  for (const std::string& path : {to, to + "-wal"}) {
    if (access(path.c_str(), F_OK) == 0) return failure("{} exists: move it away first", path);
  }
  const std::string partial = to + ".partial";
  const UniqueFd file(open(partial.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file) return system_failure("cannot create {}", partial);
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) return failure("another copy is writing {}", to);
  partial_files = {partial + "-wal", partial + "-shm", partial + "-journal", partial + "-reserve"};
  remove_partial_files();
  partial_files.back() = partial;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    if (std::signal(signal, clean_up_and_end) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  Result<> copied = ftruncate(file.get(), 0) == 0 && fchmod(file.get(), 0600) == 0
                        ? copy_contents(from, partial)
                        : system_failure("cannot write {}", partial);
  // A log that remains could not be written into the file.
  if (copied && access(partial_files[0].c_str(), F_OK) == 0)
    copied = failure("cannot finish {}", to);
  if (copied && (fsync(file.get()) != 0 || link(partial.c_str(), to.c_str()) != 0)) {
    copied = system_failure("cannot create {}", to);
  }
  remove_partial_files();
  if (!copied) return copied;
  const auto parent = std::filesystem::absolute(to).parent_path();
  const UniqueFd directory(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fsync(directory.get()) != 0) return system_failure("cannot sync {}", parent.string());
  return {};
}

}  // namespace

sql::Connector connector_for(const std::string& database, std::stop_token stopping) {
  return sql::is_postgres_url(database) ? sql::postgres_connector(database, std::move(stopping))
                                        : sql::sqlite_connector(database);
}

Result<> copy_database(const std::string& from, const std::string& to) {
  if (!sql::is_postgres_url(from) && access(from.c_str(), F_OK) != 0) {
    return system_failure("cannot open {}", from);
  }
  return sql::is_postgres_url(to) ? copy_contents(from, to) : copy_to_file(from, to);
}

}  // namespace epitaph
