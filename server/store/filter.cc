#include "server/store/filter.h"

#include <algorithm>

#include "schema/text/text.h"
#include "server/store/packed_annotations.h"
#include "server/store/tables.h"

namespace epitaph {
namespace {

using sql::Statement;
using tables::like;

constexpr int kShallowNesting = 5;

// For LIKE, in lower case.
struct Pattern {
  explicit Pattern(std::string_view glob) {
    for (size_t i = 0; i < glob.size(); ++i) {
      if (glob[i] == '*') {
        has_wildcard = true;
        text += '%';
        continue;
      }
      if (glob[i] == '\\' && i + 1 < glob.size()) ++i;
      if (glob[i] == '%' || glob[i] == '_' || glob[i] == '\\') text += '\\';
      text += glob[i];
    }
    text = lower_case(text);
  }

  bool has_letters() const {
    return std::ranges::any_of(text, [](char c) { return c >= 'a' && c <= 'z'; });
  }

  std::string text;
  bool has_wildcard = false;
};

int nesting_of(const Statement& condition) {
  int depth = 0;
  int deepest = 0;
  for (const char c : condition.text())
    deepest = std::max(deepest, depth += (c == '(') - (c == ')'));
  return deepest;
}

// IS TRUE makes PostgreSQL find the set once, where a join might look for it again for each row.
// The functions for SQLite are in sqlite_functions.h.
Statement is_in(const char* column, const char* member, const Statement& rows) {
  return {"{is_in(|}?{,| IN} (SELECT {set_of|}(?) FROM ?){)| IS TRUE}", Statement(column),
          Statement(member), rows};
}

// For a column in lower case.
Statement holds(const std::string& column, const std::string& glob) {
  return {column + " LIKE ? ESCAPE '\\'", Pattern('*' + glob + '*').text};
}

}  // namespace

// SQLite's LIKE ignores the case of ASCII letters by itself.
Statement tables::like(const std::string& column, const Globs& globs) {
  std::vector<Statement> tests;
  for (const std::string& glob : globs) {
    const Pattern pattern(glob);
    if (pattern.text.find_first_not_of('%') == std::string::npos) return {column + " <> ''"};
    const std::string subject =
        pattern.has_letters() || globs.size() == 1 ? "{|lower}(" + column + ")" : column;
    tests.emplace_back(subject + " LIKE ? ESCAPE '\\'", pattern.text);
  }
  return tests.empty() ? "FALSE" : Statement("(?)", Statement::join(tests, " OR "));
}

Filter Filter::join(const std::vector<Filter>& parts, std::string_view word) {
  if (parts.size() == 1) return parts[0];
  std::vector<Statement> conditions;
  conditions.reserve(parts.size());
  for (const Filter& part : parts) conditions.push_back(part.condition());
  // SQLite's parser has a stack of 100 entries, and takes fewest for a part that comes first.
  const auto deepest = std::ranges::max_element(conditions, {}, nesting_of);
  if (nesting_of(*deepest) > kShallowNesting) std::rotate(conditions.begin(), deepest, deepest + 1);
  return Filter(Statement{"(?)", Statement::join(conditions, word)},
                std::ranges::all_of(parts, &Filter::is_on_groups));
}

Filter Filter::all_of(const std::vector<Filter>& parts) {
  std::vector<Filter> needed = parts;
  std::erase_if(needed, std::mem_fn(&Filter::is_everything));
  return needed.empty() ? Filter() : join(needed, " AND ");
}

Filter Filter::any_of(const std::vector<Filter>& parts) {
  return parts.empty() ? !Filter() : join(parts, " OR ");
}

Filter Filter::operator!() const { return Filter(Statement{"NOT ?", condition()}, on_groups_); }

Filter Filter::likely() const { return Filter(Statement{"{likely|}(?)", condition()}, on_groups_); }

Filter Filter::field(Field field, const Globs& globs) {
  return Filter(like("r." + std::string(name_of(field)), globs));
}

Filter Filter::annotation(std::string_view key, const std::string& glob) {
  if (glob == "*") {
    return Filter(Statement{"{instr|strpos}(r.packed_annotations, ?) > 0",
                            packed::heading_of(std::string(key))});
  }
  // Only PostgreSQL has an index of the values.
  return Filter(
      Statement{"{has_annotation(r.packed_annotations,|EXISTS (SELECT 1 FROM annotations a "
                "WHERE a.report = r.number AND a.key =} ?{,| AND lower(a.value) LIKE} ?)",
                key, Pattern(glob).text});
}

Filter Filter::on_stack(const Globs& functions, const Globs& modules) {
  std::set<std::string> globs(functions.begin(), functions.end());
  globs.insert(modules.begin(), modules.end());
  std::vector<Statement> rough;
  rough.reserve(globs.size());
  for (const std::string& glob : globs) rough.push_back(holds("s.search", glob));
  return Filter(
      is_in("r.stack", "s.id",
            {"stacks s WHERE (?) AND EXISTS (SELECT 1 FROM stack_names WHERE stack = s.id "
             "AND (kind = 'function' AND ? OR kind = 'module' AND ?))",
             Statement::join(rough, " OR "), like("name", functions), like("name", modules)}));
}

Filter Filter::text(const std::string& glob) {
  const Globs globs = {'*' + glob + '*'};
  Filter own(holds("r.search", glob));
  // In that column, these could reach from one value into the next.
  if (Pattern(glob).has_wildcard || glob.find('\n') != glob.npos) {
    std::vector<Filter> places;
    places.reserve(tables::kSearchedFields.size() + 1);
    for (const Field searched : tables::kSearchedFields) places.push_back(field(searched, globs));
    places.push_back(
        Filter(Statement{"EXISTS (SELECT 1 FROM annotations a WHERE a.report = r.number AND ?)",
                         like("a.value", globs)}));
    own = own && any_of(places);
  }
  return any_of({group_title(globs), on_stack(globs, globs), own});
}

Filter Filter::pid(int64_t pid) { return Filter(Statement{"r.pid = ?", pid}); }

// The second test names the partial index.
Filter Filter::process_mark(int64_t mark) {
  return Filter(Statement{"(r.process_mark = ? AND r.process_mark <> 0)", mark});
}

Filter Filter::id_prefix(std::string_view lower_case_hex) {
  return Filter(Statement{"r.number IN (SELECT report FROM report_ids WHERE ?)",
                          tables::has_prefix("id", lower_case_hex)});
}

Filter Filter::has_body() { return Filter("r.body_bytes > 0"); }

// A build's debug file tends to come before its first crash. The first test then reads no report.
Filter Filter::lacks_lines_for(std::string_view build_id) {
  return Filter(
      Statement{"(r.number > (SELECT 0 FROM build_sets WHERE build_id = ? LIMIT 1) AND "
                "r.build_set IN (SELECT id FROM build_sets WHERE build_id = ?))",
                build_id, build_id});
}

Filter Filter::since(int64_t time_us) { return Filter(Statement{"r.time_us >= ?", time_us}); }
Filter Filter::before(int64_t time_us) { return Filter(Statement{"r.time_us < ?", time_us}); }

Filter Filter::older_than(Position position) {
  return Filter(Statement{"(r.time_us, r.number) < (?, ?)", position.time_us, position.number});
}

Filter Filter::newer_than(Position position) {
  return Filter(Statement{"(r.time_us, r.number) > (?, ?)", position.time_us, position.number});
}

Filter Filter::number_above(int64_t number) { return Filter(Statement{"r.number > ?", number}); }

Filter Filter::arrived_after(const Moment& moment) {
  const Filter later(Statement{"r.{number|arrival} >= ?", moment.next});
  return moment.pending.empty() ? later
                                : later || Filter(Statement{"r.arrival IN (?)", moment.pending});
}

Filter Filter::groups(const std::vector<std::string>& ids) {
  return ids.empty() ? !Filter() : Filter(Statement{"r.group_id IN (?)", ids}, true);
}

Filter Filter::of_group(const Statement& condition) {
  return Filter(is_in("r.group_id", "g.id", {"crash_groups g WHERE ?", condition}), true);
}

Filter Filter::group_state(GroupState state) {
  return of_group({"? = ?", tables::present_state(), name_of(state)});
}

Filter Filter::group_owner(const Globs& globs) { return of_group(like("g.owner", globs)); }
Filter Filter::group_title(const Globs& globs) { return of_group(like("g.title", globs)); }

Filter Filter::group_first_release(const Globs& globs) {
  return of_group(like(tables::of_first_release("release"), globs));
}

Filter Filter::group_first_service(const Globs& globs) {
  return of_group(like(tables::of_first_release("service"), globs));
}

Filter Filter::group_first_seen_since(int64_t time_us) {
  return of_group({"? >= ?", Statement(tables::kFirstTime), time_us});
}

}  // namespace epitaph
