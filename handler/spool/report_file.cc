#include "handler/spool/report_file.h"

#include <zstd.h>

#include <memory>

#include "epitaph/v1/report.pb.h"
#include "schema/base/files.h"

namespace epitaph {
namespace {

constexpr std::string_view kMagic = "EPITAPH";
constexpr unsigned char kVersion = 1;
constexpr size_t kHeaderBytes = kMagic.size() + 1;

Error damaged(std::string_view why) {
  return {fmt::format("the report file is damaged: {}", why), EBADMSG};
}

}  // namespace

bool is_report_file(std::string_view bytes) {
  return bytes.size() >= kHeaderBytes && bytes.starts_with(kMagic);
}

std::string encode_report_file(const v1::Report& report) {
  return encode_serialized_report(report.SerializeAsString());
}

std::string encode_serialized_report(std::string_view plain) {
  std::string bytes(kMagic);
  bytes += static_cast<char>(kVersion);
  bytes.resize(kHeaderBytes + ZSTD_compressBound(plain.size()));

  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  bytes.resize(kHeaderBytes + ZSTD_compress2(zstd.get(), &bytes[kHeaderBytes],
                                             bytes.size() - kHeaderBytes, plain.data(),
                                             plain.size()));
  return bytes;
}

Result<v1::Report> decode_report_file(std::string_view bytes) {
  if (!is_report_file(bytes)) return Error{"not an Epitaph report file", EBADMSG};
  if (const unsigned version = static_cast<unsigned char>(bytes[kMagic.size()]);
      version > kVersion) {
    return Error{fmt::format("the report file has format {}, which needs a later Epitaph", version),
                 ENOTSUP};
  }
  bytes.remove_prefix(kHeaderBytes);

  // zstd's two error values are also above the limit.
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size > kMaxReportFileBytes) return damaged("its size is missing or past the limit");
  std::string plain(size, '\0');
  const size_t unpacked = ZSTD_decompress(plain.data(), plain.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(unpacked) != 0) return damaged(ZSTD_getErrorName(unpacked));

  v1::Report report;
  if (bytes.empty() || !report.ParseFromString(plain)) return damaged("it holds no valid report");
  return report;
}

Result<v1::Report> read_report_file(const std::string& path, int directory) {
  const auto bytes = read_file(path, kMaxReportFileBytes, directory);
  if (!bytes) return bytes.error();
  auto report = decode_report_file(*bytes);
  if (!report) return Error{path + ": " + report.error().message, report.error().system_code};
  return report;
}

}  // namespace epitaph
