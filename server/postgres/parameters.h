#pragma once

#include <postgres_ext.h>

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "server/store/sql.h"

namespace epitaph::sql {

// Values in libpq's binary form. It refers to those that it is given.
struct Parameters {
  void add(const Value& value);
  // One array, of this column of each row.
  void add_column(std::span<const Values> rows, size_t column);

  std::vector<Oid> types;
  std::vector<const char*> starts;
  std::vector<int> sizes;

 private:
  void add(Oid type, std::string_view data);

  std::deque<std::string> encoded_;
};

}  // namespace epitaph::sql
