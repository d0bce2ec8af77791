#include "server/store/sqlite_functions.h"

#include <memory>

#include "server/store/packed_annotations.h"

namespace epitaph::sql {
namespace {

std::string_view text_of(sqlite3_value* value) {
  const auto* data = static_cast<const char*>(sqlite3_value_blob(value));
  return {data, static_cast<size_t>(sqlite3_value_bytes(value))};
}

void has_annotation(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) try {
  // SQLite keeps the heading for as long as the key stays the same.
  std::unique_ptr<std::string> made;
  const auto* heading = static_cast<const std::string*>(sqlite3_get_auxdata(context, 1));
  if (!heading) {
    made = std::make_unique<std::string>(packed::heading_of(std::string(text_of(arguments[1]))));
    heading = made.get();
  }
  const auto* pattern = reinterpret_cast<const char*>(sqlite3_value_text(arguments[2]));
  if (!pattern) return sqlite3_result_error_nomem(context);
  bool found = false;
  packed::for_each_value(text_of(arguments[0]), *heading, [&](std::string_view value) {
    found |= sqlite3_strlike(pattern, std::string(value).c_str(), '\\') == 0;
  });
  sqlite3_result_int(context, found);
  if (made) {
    sqlite3_set_auxdata(context, 1, made.release(),
                        [](void* kept) { delete static_cast<std::string*>(kept); });
  }
} catch (const std::bad_alloc&) {
  sqlite3_result_error_nomem(context);
}

}  // namespace

bool SqliteFunctions::install(sqlite3* database) {
  const auto define = [&](const char* name, int arguments, auto... callbacks) {
    return sqlite3_create_function(database, name, arguments, SQLITE_UTF8 | SQLITE_DIRECTONLY, this,
                                   callbacks...) == SQLITE_OK;
  };
  return define("set_of", 1, nullptr, add, finish) &&
         define("is_in", 2, look_up, nullptr, nullptr) &&
         define("has_annotation", 3, has_annotation, nullptr, nullptr);
}

void SqliteFunctions::add(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) try {
  auto& sets = static_cast<SqliteFunctions*>(sqlite3_user_data(context))->sets_;
  auto* number = static_cast<int*>(sqlite3_aggregate_context(context, sizeof(int)));
  if (!number) return sqlite3_result_error_nomem(context);
  if (*number == 0) {
    sets.emplace_back();
    *number = static_cast<int>(sets.size());
  }
  sets[*number - 1].emplace(text_of(arguments[0]));
} catch (const std::bad_alloc&) {
  sqlite3_result_error_nomem(context);
}

void SqliteFunctions::finish(sqlite3_context* context) {
  const auto* number = static_cast<const int*>(sqlite3_aggregate_context(context, 0));
  sqlite3_result_int(context, number ? *number : 0);
}

void SqliteFunctions::look_up(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const auto& sets = static_cast<SqliteFunctions*>(sqlite3_user_data(context))->sets_;
  const size_t index = sqlite3_value_int(arguments[1]) - 1;
  if (index >= sets.size()) return sqlite3_result_int(context, 0);
  const std::string_view text = text_of(arguments[0]);
  sqlite3_result_int(context, sets[index].contains(absl::string_view(text.data(), text.size())));
}

}  // namespace epitaph::sql
