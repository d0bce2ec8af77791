#include "server/ingest/debug_files.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>

#include "epitaph/v1/report.pb.h"
#include "handler/symbols/symbolize.h"
#include "schema/base/files.h"
#include "schema/base/unique_fd.h"

namespace epitaph {
namespace {

constexpr size_t kOpenFiles = 16;
constexpr size_t kRememberedSymbols = 30'000;
constexpr std::chrono::seconds kLookupTime{20};

// Copies the pieces to a file without a name, which libelf can map.
Result<UniqueFd> assemble(Store& store, const std::string& upload) {
  std::error_code ignored;
  const std::string directory = std::filesystem::temp_directory_path(ignored);
  UniqueFd file(open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  if (!file) return system_failure("cannot make a temporary file in '{}'", directory);
  const auto read = store.read([&](Reader& reader) {
    for (uint32_t piece = 0; const auto data = reader.debug_piece(upload, piece); ++piece) {
      if (auto written = write_all(file.get(), *data); !written) reader.fail(written.error());
    }
  });
  if (!read) return read.error();
  return file;
}

}  // namespace

Result<DebugFileFacts> inspect_debug_upload(Store& store, const std::string& upload) {
  const auto assembled = assemble(store, upload);
  if (!assembled) return Error{assembled.error().message};
  const auto file = ElfFile::open(assembled->get());
  if (!file) return Error{"it is not a 64-bit ELF file", EINVAL};
  const auto source = symbolize(*file, {}, {}, Deadline::after(kLookupTime)).source;
  if (file->build_id().empty())
    return Error{"it has no build id: link with -Wl,--build-id", EINVAL};
  if (source < ModuleSymbols::Source::kSymbolTable) {
    return Error{"it is stripped: upload the unstripped file, or its debug file", EINVAL};
  }
  return DebugFileFacts{file->build_id(), static_cast<int>(source)};
}

// A fleet crashes at the same few addresses again and again, so each is looked up once.
class DebugFiles::Lookups {
 public:
  explicit Lookups(Store& store) : store_(store) {}

  // Nothing if the file cannot be had.
  std::optional<ModuleSymbols> find(const Stored& stored, std::span<const uint64_t> addresses) {
    const std::shared_ptr<File> file = file_of(stored.upload);
    const std::lock_guard lock(file->mutex);
    std::vector<uint64_t> unknown;
    for (const uint64_t address : addresses) {
      if (!file->symbols.contains(address)) unknown.push_back(address);
    }
    if (!unknown.empty() && !look_up(stored.upload, unknown, *file)) return std::nullopt;
    ModuleSymbols found{static_cast<ModuleSymbols::Source>(stored.level), {}, file->problem};
    for (const uint64_t address : addresses) found.symbols.push_back(file->symbols.at(address));
    return found;
  }

 private:
  // Each has its own lock, so that copying a large one holds up only the reports that need it.
  struct File {
    std::mutex mutex;
    UniqueFd content;
    std::map<uint64_t, Symbol> symbols;
    std::string problem;
  };

  std::shared_ptr<File> file_of(const std::string& upload) {
    const std::lock_guard lock(mutex_);
    if ((files_.size() >= kOpenFiles && !files_.contains(upload)) ||
        remembered_ > kRememberedSymbols) {
      files_.clear();
      remembered_ = 0;
    }
    std::shared_ptr<File>& file = files_[upload];
    return file ? file : file = std::make_shared<File>();
  }

  bool look_up(const std::string& upload, const std::vector<uint64_t>& addresses, File& file) {
    if (!file.content) {
      auto assembled = assemble(store_, upload);
      if (!assembled) return false;
      file.content = std::move(*assembled);
    }
    // Mapped for this call only, so that large files do not stay in memory.
    const auto elf = ElfFile::open(file.content.get());
    if (!elf) return false;
    auto found = epitaph::symbolize(*elf, {}, addresses, Deadline::after(kLookupTime));
    for (size_t i = 0; i < addresses.size(); ++i) {
      file.symbols[addresses[i]] = std::move(found.symbols[i]);
    }
    if (!found.problem.empty()) file.problem = std::move(found.problem);
    remembered_ += addresses.size();
    return true;
  }

  Store& store_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<File>> files_;
  std::atomic<size_t> remembered_ = 0;
};

DebugFiles::DebugFiles(Store& store, Reader& reader) : lookups_(std::make_unique<Lookups>(store)) {
  for (const DebugFileRecord& file : reader.debug_files()) {
    by_build_id_[file.build_id] = {file.upload, file.level};
  }
}

DebugFiles::~DebugFiles() = default;

std::set<std::string> DebugFiles::symbolize(v1::Report& report) const {
  std::set<std::string> used;
  if (by_build_id_.empty()) return used;
  epitaph::symbolize(report, [&](uint32_t index, std::span<const uint64_t> addresses) {
    const v1::Module& module = report.modules(static_cast<int>(index));
    const auto stored = by_build_id_.find(module.build_id());
    const bool says_more = stored != by_build_id_.end() && stored->second.level > module.symbols();
    auto found = says_more ? lookups_->find(stored->second, addresses) : std::nullopt;
    if (found) used.insert(module.build_id());
    return found;
  });
  return used;
}

}  // namespace epitaph
