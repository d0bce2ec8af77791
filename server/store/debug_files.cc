// Debug files, which are stored in the pieces of their uploads.
#include "epitaph/v1/report.pb.h"
#include "server/store/writer.h"

namespace epitaph {

using sql::Row;

std::vector<DebugFileRecord> Reader::debug_files(std::string_view from, size_t limit) {
  std::vector<DebugFileRecord> files;
  sql_.run(
      {"SELECT build_id, upload, level, name, bytes, uploaded_us, used_us FROM debug_files "
       "WHERE build_id >= ? ORDER BY build_id LIMIT ?",
       from, limit},
      [&](const Row& row) {
        files.push_back({row.text(0), row.text(1), static_cast<int>(row.number(2)), row.text(3),
                         static_cast<uint64_t>(row.number(4)), row.number(5), row.number(6)});
      });
  return files;
}

std::optional<std::string> Reader::debug_piece(std::string_view upload, uint32_t piece) {
  return sql_.bytes(
      {"SELECT data FROM debug_pieces WHERE upload = ? AND piece = ?", upload, piece});
}

std::vector<std::string> Reader::builds_without_lines(const Filter& filter) {
  return sql_.texts(
      {"SELECT build_id FROM build_sets WHERE id IN (SELECT r.build_set FROM reports r WHERE ?) "
       "EXCEPT SELECT build_id FROM debug_files WHERE level = ?",
       filter.condition(), int{v1::Module::DWARF}});
}

Result<> Writer::add_debug_piece(std::string_view upload, uint32_t piece, std::string_view data) {
  if (piece == 0) {
    sql_.run(
        {"DELETE FROM debug_pieces WHERE upload IN (SELECT upload FROM debug_pieces "
         "WHERE piece = 0 AND time_us < ? EXCEPT SELECT upload FROM debug_files)",
         now_us() - kDayUs});
  }
  if (sql_.number({"SELECT 1 FROM debug_files WHERE upload = ?", upload})) {
    return failure("that upload is finished");
  }
  const auto next = sql_.number({"SELECT count(*) FROM debug_pieces WHERE upload = ?", upload});
  if (piece > next.value_or(0)) return failure("piece {} is missing", next.value_or(0));
  sql_.run({"INSERT INTO debug_pieces VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", upload, piece,
            now_us(), sql::Bytes{data}});
  return {};
}

void Writer::drop_upload(std::string_view upload) {
  sql_.run(
      {"DELETE FROM debug_pieces WHERE upload = ? AND upload NOT IN (SELECT upload FROM "
       "debug_files)",
       upload});
}

bool Writer::add_debug_file(const DebugFileRecord& file) {
  const auto level =
      sql_.number({"SELECT level FROM debug_files WHERE build_id = ?", file.build_id});
  if (level >= file.level) {
    mark_debug_files_used({file.build_id});
    drop_upload(file.upload);
    return false;
  }
  if (level) remove_debug_file(file.build_id);
  next_generation();
  sql_.run(
      {"INSERT INTO debug_files (build_id, upload, level, name, uploaded_us, used_us, bytes) "
       "SELECT ?, ?, ?, ?, ?, ?, sum(length(data)) FROM debug_pieces WHERE upload = ?",
       file.build_id, file.upload, file.level, file.name, now_us(), now_us(), file.upload});
  return true;
}

void Writer::remove_debug_file(std::string_view build_id) {
  next_generation();
  const auto upload =
      sql_.bytes({"DELETE FROM debug_files WHERE build_id = ? RETURNING upload", build_id});
  if (upload) drop_upload(*upload);
}

// Not each time, which would make all writers wait for one row.
void Writer::mark_debug_files_used(const std::set<std::string>& build_ids) {
  for (const std::string& build_id : build_ids) {
    sql_.run({"UPDATE debug_files SET used_us = ? WHERE build_id = ? AND used_us < ?", now_us(),
              build_id, now_us() - 3600 * kSecondUs});
  }
}

}  // namespace epitaph
