// crashctl symbols upload, list and delete
#include <fcntl.h>

#include <array>

#include "schema/base/unique_fd.h"
#include "schema/render/json_writer.h"
#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/api/symbol_upload.h"
#include "server/crashctl/commands.h"
#include "server/crashctl/files.h"
#include "server/crashctl/output.h"
#include "server/crashctl/session.h"

namespace epitaph {
namespace {

// The error's code is EINVAL when the file is at fault, and ENOEXEC when it is no ELF file at all.
Result<v1::UploadSymbolsResponse> upload_debug_file(Session& session, const std::string& path) {
  const auto unreadable = [] { return Error{system_failure("cannot read it").message, EINVAL}; };
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return unreadable();
  Result<> called;
  SymbolUpload upload(file_name(path), [&](const auto& request, auto& response) {
    called = session.call(request, response);
    if (!called && called.error().system_code == EMSGSIZE) return Status{Status::Code::kTooLarge};
    return called ? Status() : Status::invalid("");
  });
  Progress progress("MiB");
  std::array<char, 64 << 10> chunk{};
  for (uint64_t total = 0;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), chunk.data(), chunk.size()));
    if (size < 0) return unreadable();
    const std::string_view data(chunk.data(), size);
    if (total == 0 && !data.starts_with("\177ELF")) return Error{"it is not an ELF file", ENOEXEC};
    if (size == 0) break;
    if (!upload.add(data)) return called.error();
    progress.show((total += size) >> 20, 0);
  }
  v1::UploadSymbolsResponse response;
  if (!upload.finish(response)) return called.error();
  return response;
}

std::string json_of(const v1::DebugFile& file) {
  std::string text;
  JsonWriter json(text);
  json.object([&] {
    json.field("build_id", file.build_id());
    json.field("name", file.name());
    json.key("has_lines").raw(file.has_lines() ? "true" : "false");
    json.field("bytes", file.bytes());
    json.field("uploaded", rfc3339(file.uploaded_us()));
    json.field("used", rfc3339(file.used_us()));
  });
  return text;
}

}  // namespace

Result<> upload_symbols(Session& session, const Arguments& arguments) {
  uint64_t stored = 0;
  uint64_t bad = 0;
  for (const auto& [path, named] : find_files(arguments.words)) {
    const auto response = upload_debug_file(session, path);
    if (response) {
      ++stored;
      print_line(fmt::format("{}: build {} {}; symbolized {}, of which {} changed group", path,
                             response->build_id(),
                             response->kept_earlier() ? "was there already" : "stored",
                             counted(response->reports(), "report"), response->moved()));
      continue;
    }
    const auto& [why, code] = response.error();
    if (code != EINVAL && code != ENOEXEC) return response.error();
    if (named || code != ENOEXEC) warn(fmt::format("{}: {}", path, why));
    bad += named;
  }
  if (bad) return failure("{} could not be used", counted(bad, "file"));
  if (stored == 0) return failure("found no debug file");
  return {};
}

Result<> list_symbols(Session& session, const Arguments& arguments) {
  Table table({"BUILD ID", ">SIZE", "HAS", "UPLOADED", "USED", "NAME"});
  JsonArray array;
  v1::ListSymbolsRequest request;
  do {
    const auto page = session.ask<v1::ListSymbolsResponse>(request);
    if (!page) return page.error();
    if (page->files().empty() && !arguments.json) warn("there are no debug files");
    for (const v1::DebugFile& file : page->files()) {
      arguments.json ? array.add(json_of(file))
                     : table.add({file.build_id(), byte_size(file.bytes()),
                                  file.has_lines() ? "lines" : "names", age(file.uploaded_us()),
                                  age(file.used_us()), file.name()});
    }
    table.print();
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());
  if (arguments.json) array.close();
  return {};
}

Result<> delete_symbols(Session& session, const Arguments& arguments) {
  for (const std::string& build_id : arguments.words) {
    v1::DeleteSymbolsRequest request;
    request.set_build_id(valid_utf8(build_id));
    const auto response = session.ask<v1::DeleteSymbolsResponse>(request);
    if (!response) return response.error();
    print_line(fmt::format("Deleted the debug file of build {}, {}", response->file().build_id(),
                           byte_size(response->file().bytes())));
  }
  return {};
}

}  // namespace epitaph
