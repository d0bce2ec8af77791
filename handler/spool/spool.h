// The directory in which reports wait: STATE/spool/*.report, shared by any number of processes.
//
//   ID.report            a finished report
//   held-KEY.report      the latest report of a crash loop, which the next may replace
//   *.outbound.report    either of those, written by a handler that has a server
//   .KEY.loop            how often one kind of crash has come lately
//   rejected/            files that no retry would help, each with a NAME.why beside it
//   watched/             the processes that are running under a handler: see watch_list.h
//
// This class is the directory alone. filing.h puts reports in, drain.h takes them out and quota.h
// bounds them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/unique_fd.h"

namespace epitaph {

struct SpoolEntry {
  std::string name;
  ino_t inode = 0;
  int64_t written_ns = 0;
  uint64_t disk_bytes = 0;

  bool held() const { return name.starts_with("held-"); }
  bool outbound() const { return name.ends_with(".outbound.report"); }
};

std::string report_file_name(std::string_view stem, bool outbound);

class Spool {
 public:
  // Makes the directories that are missing.
  static Result<Spool> open(const std::string& state_directory);

  const std::string& path() const { return path_; }
  int directory() const { return directory_.get(); }

  // The files whose names end in `suffix`; oldest first.
  std::vector<SpoolEntry> list(std::string_view suffix = ".report",
                               const std::string& subdirectory = ".") const;

  std::optional<SpoolEntry> find(const std::string& name) const;

  // Makes the file appear whole, in place of any of that name, and returns once it is durable.
  Result<> write(const std::string& name, std::string_view bytes) const;

  // Excludes other processes that ask for the same name, until the descriptor closes.
  // With `wait` false, the error's code is EWOULDBLOCK when one of them has it.
  Result<UniqueFd> lock(std::string_view name, bool wait = true) const;

  // To be held by whoever replaces, renames or removes a report file.
  Result<UniqueFd> lock_names() const;

  // Whether the name still means the file that was listed. Needs lock_names().
  bool unchanged(const SpoolEntry& entry) const;

  // Moves the file to rejected/. Needs lock_names().
  void quarantine(const SpoolEntry& entry, std::string_view why) const;

 private:
  Spool(std::string path, UniqueFd directory)
      : path_(std::move(path)), directory_(std::move(directory)) {}

  std::string path_;
  UniqueFd directory_;
};

}  // namespace epitaph
