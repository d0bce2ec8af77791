#pragma once

#include <absl/container/flat_hash_set.h>
#include <sqlite3.h>

#include <string>
#include <vector>

namespace epitaph::sql {

// Functions that spare SQLite a search of a B-tree for each report:
//
//   is_in(x, (SELECT set_of(y) ...))      x IN (SELECT y ...), for text that is not NULL
//   has_annotation(packed, key, pattern)  whether one of the key's values is LIKE the pattern
class SqliteFunctions {
 public:
  // This must outlive the connection.
  bool install(sqlite3* database);
  void end_statement() { sets_.clear(); }

 private:
  static void add(sqlite3_context* context, int count, sqlite3_value** arguments);
  static void finish(sqlite3_context* context);
  static void look_up(sqlite3_context* context, int count, sqlite3_value** arguments);

  // SQL knows each by its number, from 1. Zero is the empty set.
  std::vector<absl::flat_hash_set<std::string>> sets_;
};

}  // namespace epitaph::sql
