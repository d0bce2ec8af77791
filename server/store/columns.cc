#include "server/store/columns.h"

namespace epitaph {
namespace {

// Of 16 KiB each, or 32 KiB for times: about 90 MiB.
constexpr size_t kCachedColumns = 5000;

struct Cell {
  uint32_t row;
  uint32_t value;
};

constexpr size_t dense_bytes(Field field) {
  return kSegmentRows * (field == Field::kTime ? sizeof(int64_t) : sizeof(uint32_t));
}

template <typename T>
void put(std::string& dense, uint32_t row, T value) {
  std::memcpy(dense.data() + row * sizeof(T), &value, sizeof(T));
}

// A column is its cells if that is shorter than a value for each row, so its length tells which.
std::string encode_column(Field field, const std::vector<Cell>& cells) {
  const size_t sparse_bytes = cells.size() * sizeof(Cell);
  if (sparse_bytes < dense_bytes(field)) {
    return {reinterpret_cast<const char*>(cells.data()), sparse_bytes};
  }
  std::string dense(dense_bytes(field), '\0');
  for (const Cell& cell : cells) put(dense, cell.row, cell.value);
  return dense;
}

uint64_t key_of(const Segment& segment, Field field) {
  return static_cast<uint64_t>(segment.number) << 32 | static_cast<uint32_t>(field);
}

}  // namespace

EncodedSegment encode_segment(sql::Connection& sql, int64_t number, int64_t version) {
  EncodedSegment encoded{{number, version}};
  Segment& segment = encoded.segment;
  std::string times(dense_bytes(Field::kTime), '\0');
  std::unordered_map<Field, std::vector<Cell>> cells;
  sql.run(
      "SELECT sequence, time_us, weight, group_number, stored, terms FROM reports "
      "WHERE sequence >= ?1 AND sequence < ?2",
      {segment.sequence(0), segment.sequence(kSegmentRows)}, [&](const sql::Row& report) {
        const auto row = static_cast<uint32_t>(report.number(0) % kSegmentRows);
        const int64_t time_us = report.number(1);
        put(times, row, time_us);
        ++segment.reports;
        segment.first_us = std::min(segment.first_us, time_us);
        segment.last_us = std::max(segment.last_us, time_us);
        int column = 2;
        for (const Field field : {Field::kWeight, Field::kGroup, Field::kStored}) {
          cells[field].push_back({row, static_cast<uint32_t>(report.number(column++))});
        }
        const std::string_view terms = report.bytes(column);
        for (size_t at = 0; at + sizeof(Term) <= terms.size(); at += sizeof(Term)) {
          Term term{};
          std::memcpy(&term, terms.data() + at, sizeof term);
          cells[term.field].push_back({row, term.code});
        }
      });
  for (const auto& [field, list] : cells) encoded.columns[field] = encode_column(field, list);
  encoded.columns[Field::kTime] = std::move(times);
  return encoded;
}

ColumnBytes decode_column(Field field, std::string_view encoded) {
  if (encoded.size() == dense_bytes(field)) return std::make_shared<std::string>(encoded);
  static const auto zeros = std::make_shared<const std::string>(dense_bytes(Field::kTime), '\0');
  if (encoded.empty()) return zeros;
  auto dense = std::make_shared<std::string>(dense_bytes(field), '\0');
  for (size_t at = 0; at + sizeof(Cell) <= encoded.size(); at += sizeof(Cell)) {
    Cell cell{};
    std::memcpy(&cell, encoded.data() + at, sizeof cell);
    put(*dense, cell.row % kSegmentRows, cell.value);
  }
  return dense;
}

ColumnBytes ColumnCache::find(const Segment& segment, Field field) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key_of(segment, field));
  if (found == entries_.end() || found->second.version != segment.version) return nullptr;
  found->second.used = ++clock_;
  return found->second.bytes;
}

void ColumnCache::keep(const Segment& segment, Field field, ColumnBytes bytes) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= kCachedColumns) drop_older_half();
  entries_[key_of(segment, field)] = {segment.version, ++clock_, std::move(bytes)};
}

void ColumnCache::drop_older_half() {
  std::vector<uint64_t> uses;
  uses.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) uses.push_back(entry.used);
  const auto median = uses.begin() + std::ssize(uses) / 2;
  std::ranges::nth_element(uses, median);
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.used < *median; });
}

std::shared_ptr<const EncodedSegment> ColumnCache::find_tail(int64_t version) {
  const std::lock_guard lock(mutex_);
  return tail_ && tail_->segment.version == version ? tail_ : nullptr;
}

void ColumnCache::keep_tail(std::shared_ptr<const EncodedSegment> tail) {
  const std::lock_guard lock(mutex_);
  tail_ = std::move(tail);
}

}  // namespace epitaph
