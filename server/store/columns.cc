#include "server/store/columns.h"

#include <unordered_map>

namespace epitaph {
namespace {

// A column with few cells is stored as those: two bytes for the row and four for the value. Its
// length is then even, and a packed column's is odd.
constexpr size_t kCellBytes = 6;

constexpr size_t packed_bytes(size_t width) {
  return kColumnHeaderBytes + width * kSegmentRows + sizeof(uint64_t);
}

std::string pack(std::span<const Cell> cells, uint64_t least, size_t width) {
  std::string packed(packed_bytes(width), '\0');
  std::memcpy(packed.data(), &least, sizeof least);
  packed[kColumnHeaderBytes - 1] = static_cast<char>(width);
  for (const auto& [row, value] : cells) {
    const uint64_t excess = value - least;
    std::memcpy(&packed[kColumnHeaderBytes + row * width], &excess, width);
  }
  return packed;
}

size_t width_of(uint64_t value) { return (std::bit_width(value) + 7) / 8; }

uint64_t highest_of(std::span<const Cell> cells) {
  return cells.empty() ? 0 : std::ranges::max(cells, {}, &Cell::value).value;
}

}  // namespace

std::string encode_column(std::span<const Cell> cells) {
  const uint64_t least =
      std::ssize(cells) == kSegmentRows ? std::ranges::min(cells, {}, &Cell::value).value : 0;
  const uint64_t highest = highest_of(cells);
  const size_t width = width_of(highest - least);
  if (highest > UINT32_MAX || cells.size() * kCellBytes > packed_bytes(width)) {
    return pack(cells, least, width);
  }
  std::string sparse(cells.size() * kCellBytes, '\0');
  for (size_t i = 0; i < cells.size(); ++i) {
    const uint64_t word = cells[i].value << 16 | cells[i].row;
    std::memcpy(&sparse[i * kCellBytes], &word, kCellBytes);
  }
  return sparse;
}

ColumnBytes decode_column(std::string_view encoded) {
  if (encoded.size() >= packed_bytes(0)) {
    const auto width = static_cast<uint8_t>(encoded[kColumnHeaderBytes - 1]);
    if (width <= sizeof(uint64_t) && encoded.size() == packed_bytes(width)) {
      return std::make_shared<std::string>(encoded);
    }
  }
  std::vector<Cell> cells;
  for (size_t at = 0; at + kCellBytes <= encoded.size(); at += kCellBytes) {
    uint64_t word = 0;
    std::memcpy(&word, &encoded[at], kCellBytes);
    cells.push_back({static_cast<uint16_t>(word % kSegmentRows), word >> 16});
  }
  return std::make_shared<std::string>(pack(cells, 0, width_of(highest_of(cells))));
}

EncodedSegment encode_segment(sql::Connection& sql, int64_t start, int64_t version) {
  EncodedSegment encoded{{start, version}};
  Segment& segment = encoded.segment;
  std::unordered_map<Field, std::vector<Cell>> cells;
  sql.run(
      "SELECT sequence, time_us, weight, group_number, stored, terms FROM reports "
      "WHERE sequence >= ?1 AND sequence < ?2",
      {start, start + kSegmentRows}, [&](const sql::Row& report) {
        const auto row = static_cast<uint16_t>(report.number(0) - start);
        const int64_t time_us = report.number(1);
        ++segment.reports;
        segment.first_us = std::min(segment.first_us, time_us);
        segment.last_us = std::max(segment.last_us, time_us);
        int column = 1;
        for (const Field field : {Field::kTime, Field::kWeight, Field::kGroup, Field::kStored}) {
          cells[field].push_back({row, static_cast<uint64_t>(report.number(column++))});
        }
        for (const Term& term : unpack_terms(report.bytes(column))) {
          cells[term.field].push_back({row, term.code});
        }
      });
  for (const auto& [field, list] : cells) encoded.columns[field] = encode_column(list);
  return encoded;
}

void save_segment(sql::Connection& sql, int64_t start, int64_t version) {
  const auto [segment, columns] = encode_segment(sql, start, version);
  sql.run("DELETE FROM segments WHERE sequence = ?1", {start});
  sql.run("DELETE FROM segment_columns WHERE sequence = ?1", {start});
  if (segment.reports == 0) return;
  sql.run("INSERT INTO segments VALUES (?1, ?2, ?3, ?4, ?5)",
          {start, version, segment.first_us, segment.last_us, segment.reports});
  for (const auto& [field, data] : columns) {
    sql.run("INSERT INTO segment_columns VALUES (?1, ?2, ?3)", {start, field, sql::Bytes{data}});
  }
}

ColumnBytes load_column(sql::Connection& sql, int64_t start, Field field) {
  ColumnBytes bytes;
  sql.run("SELECT data FROM segment_columns WHERE sequence = ?1 AND field = ?2", {start, field},
          [&](const sql::Row& row) { bytes = decode_column(row.bytes(0)); });
  return bytes ? bytes : decode_column({});
}

}  // namespace epitaph
