// Reports by column. A question about a million reports reads a few arrays of integers, whatever
// it filters by, so the tables need no index for each field and ingest updates none.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "server/store/records.h"
#include "server/store/sql.h"

namespace epitaph {

static_assert(std::endian::native == std::endian::little,
              "columns are stored as they lie in memory");

inline constexpr int64_t kSegmentRows = 4096;

// The reports whose sequence numbers are number * kSegmentRows + row.
struct Segment {
  int64_t number = 0;
  int64_t version = 0;
  int64_t first_us = std::numeric_limits<int64_t>::max();
  int64_t last_us = std::numeric_limits<int64_t>::min();
  int64_t reports = 0;

  int64_t sequence(uint32_t row) const { return number * kSegmentRows + row; }
};

using ColumnBytes = std::shared_ptr<const std::string>;

// One field of every row of a segment.
template <typename T>
class Column {
 public:
  explicit Column(ColumnBytes bytes) : bytes_(std::move(bytes)), data_(bytes_->data()) {}

  T operator[](uint32_t row) const {
    T value;
    std::memcpy(&value, data_ + row * sizeof(T), sizeof(T));
    return value;
  }

 private:
  ColumnBytes bytes_;
  const char* data_;
};

struct EncodedSegment {
  Segment segment;
  std::map<Field, std::string> columns;
};

// Reads the segment's rows from the table of reports.
EncodedSegment encode_segment(sql::Connection& sql, int64_t number, int64_t version);

// Always has kSegmentRows values, even if `encoded` is empty or damaged.
ColumnBytes decode_column(Field field, std::string_view encoded);

// Keeps decoded columns, up to a fixed size, and the segment that is still filling. Thread-safe.
class ColumnCache {
 public:
  // Null when it is not there in the segment's version.
  ColumnBytes find(const Segment& segment, Field field);
  void keep(const Segment& segment, Field field, ColumnBytes bytes);

  std::shared_ptr<const EncodedSegment> find_tail(int64_t version);
  void keep_tail(std::shared_ptr<const EncodedSegment> tail);

 private:
  struct Entry {
    int64_t version = 0;
    uint64_t used = 0;
    ColumnBytes bytes;
  };

  void drop_older_half();

  std::mutex mutex_;
  std::unordered_map<uint64_t, Entry> entries_;
  uint64_t clock_ = 0;
  std::shared_ptr<const EncodedSegment> tail_;
};

}  // namespace epitaph
