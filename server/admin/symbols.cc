// The calls of admin.proto about debug files.
#include "epitaph/v1/report.pb.h"
#include "schema/text/text.h"
#include "server/admin/admin.h"
#include "server/admin/revision.h"
#include "server/admin/transactions.h"
#include "server/query/keys.h"

namespace epitaph {
namespace {

constexpr size_t kMostPieceBytes = 4 << 20;
constexpr uint32_t kMostPieces = 2048;
constexpr size_t kPageFiles = 1000;

void describe(const DebugFileRecord& record, v1::DebugFile& file) {
  file.set_build_id(record.build_id);
  file.set_name(record.name);
  file.set_has_lines(record.level == v1::Module::DWARF);
  file.set_bytes(record.bytes);
  file.set_uploaded_us(record.uploaded_us);
  file.set_used_us(record.used_us);
}

}  // namespace

Status Admin::run(const v1::UploadSymbolsRequest& request, v1::UploadSymbolsResponse& response) {
  if (request.upload().empty() || !is_plain_name(request.upload())) {
    return Status::invalid("an upload needs a short name");
  }
  if (request.data().size() > kMostPieceBytes || request.piece() >= kMostPieces) {
    return Status::invalid(fmt::format("a debug file may have {} pieces of up to {} MiB",
                                       kMostPieces, kMostPieceBytes >> 20));
  }
  Status added = writing(store_, [&](Writer& writer) {
    const auto fits = writer.add_debug_piece(request.upload(), request.piece(), request.data());
    return fits ? Status() : Status::invalid(fits.error().message);
  });
  return added && request.last() ? adopt_debug_file(request, response) : added;
}

Status Admin::adopt_debug_file(const v1::UploadSymbolsRequest& request,
                               v1::UploadSymbolsResponse& response) {
  const auto file = inspect_debug_upload(store_, request.upload());
  Status status = freeing(store_, [&](Writer& writer) -> Status {
    if (!file) {
      writer.drop_upload(request.upload());
      const bool unfit = file.error().system_code == EINVAL;
      return {unfit ? Status::Code::kInvalidArgument : Status::Code::kUnavailable,
              file.error().message};
    }
    response.set_build_id(file->build_id);
    response.set_kept_earlier(
        !writer.add_debug_file({file->build_id, request.upload(), file->level,
                                shortened(for_terminal(request.name()), kMaxValueBytes)}));
    return {};
  });
  if (!status) return status;
  // Also when the earlier file stays, in case its upload was cut short in what follows.
  std::vector<int64_t> numbers;
  status = reading(store_, [&](Reader& reader) -> Status {
    numbers = reader.report_numbers(Filter::lacks_lines_for(file->build_id) && Filter::has_body());
    return {};
  });
  for (size_t first = 0; status && first < numbers.size(); first += kRevisionStep) {
    make_way();
    const auto part =
        std::span(numbers).subspan(first, std::min(kRevisionStep, numbers.size() - first));
    Revised revised;
    status = writing(store_, [&](Writer& writer) -> Status {
      revised = revise(writer, processors_, {part.begin(), part.end()});
      return {};
    });
    response.set_reports(response.reports() + revised.symbolized);
    response.set_moved(response.moved() + revised.moved);
  }
  return status;
}

Status Admin::run(const v1::ListSymbolsRequest& request, v1::ListSymbolsResponse& response) {
  if (!request.page_token().empty() && !is_hex(request.page_token())) {
    return Status::invalid("the page token is not one that this server gave out");
  }
  return reading(store_, [&](Reader& reader) -> Status {
    for (const DebugFileRecord& file : reader.debug_files(request.page_token(), kPageFiles + 1)) {
      if (std::cmp_equal(response.files_size(), kPageFiles)) {
        response.set_next_page_token(file.build_id);
      } else {
        describe(file, *response.add_files());
      }
    }
    return {};
  });
}

Status Admin::run(const v1::DeleteSymbolsRequest& request, v1::DeleteSymbolsResponse& response) {
  const std::string prefix = lower_case(trimmed(request.build_id()));
  if (!is_hex(prefix)) {
    return Status::invalid(
        fmt::format("'{}' is not a build id, which is made of hex digits", request.build_id()));
  }
  return freeing(store_, [&](Writer& writer) -> Status {
    auto files = writer.debug_files(prefix, 2);
    std::erase_if(files, [&](const auto& file) { return !file.build_id.starts_with(prefix); });
    if (files.empty()) {
      return Status::not_found(
          fmt::format("no debug file has a build id that starts with '{}'", prefix));
    }
    if (files.size() > 1 && files[0].build_id != prefix) {
      return Status::invalid(fmt::format("'{}' starts several build ids, such as {} and {}", prefix,
                                         files[0].build_id, files[1].build_id));
    }
    writer.remove_debug_file(files[0].build_id);
    describe(files[0], *response.mutable_file());
    return {};
  });
}

}  // namespace epitaph
