#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "handler/arch/signal_info.h"
#include "handler/target/target.h"
#include "schema/base/result.h"

namespace epitaph {

// The memory that a dump holds itself.
class DumpReader {
 public:
  virtual ~DumpReader() = default;

  // Reads a prefix of `out`. Nothing when `address` was left out on purpose, and 0 when it is lost.
  virtual std::optional<size_t> read(Address address, std::span<std::byte> out) = 0;
};

// What a core file or a debugger knows of a process. That leaves out most of its code.
struct Dump {
  Cpu cpu = kHostCpu;
  std::unique_ptr<DumpReader> reader;
  std::vector<Mapping> regions;   // with permissions and no paths; may lack those of files
  std::vector<Mapping> files;     // with paths and no permissions; may be empty
  std::deque<std::string> paths;  // which those point into
  std::vector<std::pair<uint64_t, uint64_t>> auxv;
  std::vector<Thread> threads;
  std::optional<SignalInfo> signal;      // that hit the first thread
  std::map<int32_t, std::string> names;  // of threads, where known
  ProcessFacts facts;
  int64_t time_us = 0;
  std::vector<Lack> lacks;

  // An entry of the auxiliary vector, or 0.
  uint64_t auxiliary(uint64_t type) const;
};

// Where to look for a dump's binaries, besides their recorded paths. Either may be empty.
struct FileHints {
  std::string executable;
  std::string sysroot;
};

// Completes a dump from the binaries that it names. One that is missing or differs becomes a lack;
// only hints that are wrong are an error.
Result<std::unique_ptr<Target>> open_dump(Dump dump, const FileHints& hints);

}  // namespace epitaph
