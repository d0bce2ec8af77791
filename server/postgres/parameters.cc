#include "server/postgres/parameters.h"

#include <array>

namespace epitaph::sql {
namespace {

// BIGINT, TEXT and BYTEA, in the order of a Value's alternatives.
constexpr std::array<Oid, 3> kTypes = {20, 25, 17};
constexpr std::array<Oid, 3> kArrayTypes = {1016, 1009, 1001};

void append_big_endian(std::string& data, uint64_t number, int bytes) {
  while (bytes-- > 0) data += static_cast<char>(number >> 8 * bytes);
}

// `scratch` holds the result for a number.
std::string_view encode(const Value& value, std::string& scratch) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* bytes = std::get_if<Bytes>(&value)) return bytes->data;
  scratch.clear();
  append_big_endian(scratch, std::get<int64_t>(value), sizeof(int64_t));
  return scratch;
}

}  // namespace

void Parameters::add(Oid type, std::string_view data) {
  types.push_back(type);
  // A null pointer would send NULL.
  starts.push_back(data.empty() ? "" : data.data());
  sizes.push_back(static_cast<int>(data.size()));
}

void Parameters::add(const Value& value) {
  add(kTypes.at(value.index()), encode(value, encoded_.emplace_back()));
}

void Parameters::add_column(std::span<const Values> rows, size_t column) {
  const size_t type = rows[0][column].index();
  std::string& array = encoded_.emplace_back();
  // One dimension, no NULL, the elements' type, their number and the first index.
  for (const size_t word : std::array<size_t, 5>{1, 0, kTypes.at(type), rows.size(), 1}) {
    append_big_endian(array, word, sizeof(int32_t));
  }
  std::string scratch;
  for (const Values& row : rows) {
    const std::string_view data = encode(row[column], scratch);
    append_big_endian(array, data.size(), sizeof(int32_t));
    array += data;
  }
  add(kArrayTypes.at(type), array);
}

}  // namespace epitaph::sql
