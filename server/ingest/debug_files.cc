#include "server/ingest/debug_files.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>

#include "epitaph/v1/report.pb.h"
#include "handler/symbols/symbolize.h"
#include "schema/base/files.h"
#include "schema/base/unique_fd.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kOpenFiles = 16;
constexpr size_t kRememberedSymbols = 30'000;
constexpr std::chrono::seconds kLookupTime{20};

using Symbols = std::map<uint64_t, Symbol>;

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

uint64_t file_address(const v1::Report& report, const v1::Frame& frame) {
  return frame.address() - !frame.interrupted() - report.modules(frame.module()).load_bias();
}

// Appends the calls that were inlined at the frame, and then the frame itself.
void append_symbolized(const v1::Frame& frame, const Symbol& symbol, v1::Report& report) {
  for (const SourceFrame& source : symbol.frames) {
    v1::Frame& out = *report.add_frames() = frame;
    out.set_inlined(&source != &symbol.frames.back());
    if (&source != &symbol.frames.front()) out.clear_gap();
    if (out.inlined() || !source.function.empty()) out.set_function(valid_utf8(source.function));
    out.set_file(valid_utf8(source.file));
    out.set_line(source.line);
    if (out.inlined()) {
      out.clear_function_offset();
    } else if (symbol.function_start) {
      out.set_function_offset(frame.address() - report.modules(frame.module()).load_bias() -
                              *symbol.function_start);
    }
  }
}

void rewrite_frames(const std::map<uint32_t, Symbols>& by_module, v1::Report& report) {
  google::protobuf::RepeatedPtrField<v1::Frame> old;
  old.Swap(report.mutable_frames());
  std::vector<uint32_t> starts;
  for (const v1::Frame& frame : old) {
    starts.push_back(report.frames_size());
    const auto symbols = frame.has_module() ? by_module.find(frame.module()) : by_module.end();
    if (symbols == by_module.end() || frame.inlined()) {
      *report.add_frames() = frame;
    } else {
      append_symbolized(frame, symbols->second.at(file_address(report, frame)), report);
    }
  }
  starts.push_back(report.frames_size());
  for (v1::Stack& stack : *report.mutable_stacks()) {
    google::protobuf::RepeatedField<uint32_t> frames;
    for (const uint32_t index : stack.frames()) {
      for (uint32_t added = starts[index]; added < starts[index + 1]; ++added) frames.Add(added);
    }
    stack.mutable_frames()->Swap(&frames);
  }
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

  // Fills in the symbols, or returns false if the file cannot be had.
  bool find(const std::string& upload, Symbols& wanted) {
    const std::shared_ptr<File> file = file_of(upload);
    const std::lock_guard lock(file->mutex);
    std::vector<uint64_t> unknown;
    for (const auto& [address, symbol] : wanted) {
      if (!file->symbols.contains(address)) unknown.push_back(address);
    }
    if (!unknown.empty() && !look_up(upload, unknown, *file)) return false;
    for (auto& [address, symbol] : wanted) symbol = file->symbols.at(address);
    return true;
  }

 private:
  // Each has its own lock, so that copying a large one holds up only the reports that need it.
  struct File {
    std::mutex mutex;
    UniqueFd content;
    Symbols symbols;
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
    auto found = epitaph::symbolize(*elf, {}, addresses, Deadline::after(kLookupTime)).symbols;
    for (size_t i = 0; i < addresses.size(); ++i) file.symbols[addresses[i]] = std::move(found[i]);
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
  const auto stored_for = [&](uint32_t index) -> const Stored* {
    const v1::Module& module = report.modules(static_cast<int>(index));
    const auto found = by_build_id_.find(module.build_id());
    const bool says_more = found != by_build_id_.end() && found->second.level > module.symbols();
    return says_more ? &found->second : nullptr;
  };
  std::map<uint32_t, Symbols> by_module;
  for (const v1::Frame& frame : report.frames()) {
    if (frame.has_module() && stored_for(frame.module())) {
      by_module[frame.module()].try_emplace(file_address(report, frame));
    }
  }
  for (auto entry = by_module.begin(); entry != by_module.end();) {
    const Stored& stored = *stored_for(entry->first);
    if (!lookups_->find(stored.upload, entry->second)) {
      entry = by_module.erase(entry);
      continue;
    }
    report.mutable_modules(static_cast<int>(entry->first))
        ->set_symbols(static_cast<v1::Module::Symbols>(stored.level));
    used.insert(report.modules(static_cast<int>(entry->first)).build_id());
    ++entry;
  }
  if (!by_module.empty()) rewrite_frames(by_module, report);
  return used;
}

}  // namespace epitaph
