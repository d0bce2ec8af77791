// Reports by column. A question about a million reports reads a few arrays of integers, whatever
// it filters by, so the tables need no index for each field and ingest updates none.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "server/store/records.h"
#include "server/store/sql.h"

namespace epitaph {

static_assert(std::endian::native == std::endian::little,
              "columns are stored as they lie in memory");

inline constexpr int64_t kSegmentRows = 4096;

// The reports whose sequence numbers are start + row.
struct Segment {
  int64_t start = 0;  // a multiple of kSegmentRows
  int64_t version = 0;
  int64_t first_us = std::numeric_limits<int64_t>::max();
  int64_t last_us = std::numeric_limits<int64_t>::min();
  int64_t reports = 0;

  int64_t sequence(uint32_t row) const { return start + row; }
};

inline int64_t start_of_segment(int64_t sequence) { return sequence - sequence % kSegmentRows; }

// The least value in eight bytes, a width in one, and then by how much each row exceeds the least,
// in that many bytes. Eight spare bytes end it, so that any row can be read as a whole word.
using ColumnBytes = std::shared_ptr<const std::string>;
inline constexpr size_t kColumnHeaderBytes = 9;

// One field of every row of a segment.
template <typename T>
class Column {
 public:
  explicit Column(ColumnBytes bytes)
      : bytes_(std::move(bytes)),
        rows_(bytes_->data() + kColumnHeaderBytes),
        width_(static_cast<uint8_t>(rows_[-1])),
        least_(word_at(bytes_->data())),
        mask_(width_ == 0 ? 0 : UINT64_MAX >> (64 - 8 * width_)) {}

  T operator[](uint32_t row) const { return least_ + (word_at(rows_ + row * width_) & mask_); }
  // Whether all rows have one value.
  bool is_constant() const { return width_ == 0; }

 private:
  static T word_at(const char* place) {
    T value;
    std::memcpy(&value, place, sizeof value);
    return value;
  }

  ColumnBytes bytes_;
  const char* rows_;
  size_t width_;
  T least_;
  T mask_;
};

struct Cell {
  uint16_t row;
  uint64_t value;
};

// Rows without a cell are zero. Only times may need more than 32 bits.
std::string encode_column(std::span<const Cell> cells);
// Always has kSegmentRows values, even if `encoded` is empty or damaged.
ColumnBytes decode_column(std::string_view encoded);

struct EncodedSegment {
  Segment segment;
  std::map<Field, std::string> columns;
};

// Reads the segment's rows from the table of reports.
EncodedSegment encode_segment(sql::Connection& sql, int64_t start, int64_t version);
// Makes the stored columns of a full segment agree with the table of reports.
void save_segment(sql::Connection& sql, int64_t start, int64_t version);
ColumnBytes load_column(sql::Connection& sql, int64_t start, Field field);

}  // namespace epitaph
