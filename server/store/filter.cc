#include "server/store/filter.h"

#include <algorithm>

#include "schema/text/text.h"
#include "server/store/tables.h"

namespace epitaph {
namespace {

using sql::Statement;
using tables::like;

constexpr int kShallowNesting = 5;

// For LIKE, in lower case.
struct Pattern {
  explicit Pattern(std::string_view glob) {
    std::string piece;
    for (size_t i = 0; i < glob.size(); ++i) {
      if (glob[i] == '*') {
        has_wildcard = true;
        text += '%';
        piece.clear();
        continue;
      }
      if (glob[i] == '\\' && i + 1 < glob.size()) ++i;
      if (glob[i] == '%' || glob[i] == '_' || glob[i] == '\\') text += '\\';
      text += glob[i];
      piece += glob[i];
      if (piece.size() > longest_piece.size()) longest_piece = piece;
    }
    text = lower_case(text);
    longest_piece = lower_case(longest_piece);
  }

  bool has_letters() const {
    return std::ranges::any_of(text, [](char c) { return c >= 'a' && c <= 'z'; });
  }

  std::string text;
  std::string longest_piece;  // between wildcards, as it is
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
Statement is_in(const char* column, const Statement& set) {
  return {"? IN (?){| IS TRUE}", Statement(column), set};
}

Statement has_annotation(const Statement& condition) {
  return {"EXISTS (SELECT 1 FROM annotations a WHERE a.report = r.number AND ?)", condition};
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

Filter Filter::field(Field field, const Globs& globs) {
  return Filter(like("r." + std::string(name_of(field)), globs));
}

Filter Filter::annotation(std::string_view key, const Globs& globs) {
  return Filter(has_annotation({"a.key = ? AND ?", key, like("a.value", globs)}));
}

Filter Filter::on_stack(const Globs& functions, const Globs& modules) {
  return Filter(is_in("r.stack", {"SELECT stack FROM stack_names WHERE kind = 'function' AND ? "
                                  "OR kind = 'module' AND ?",
                                  like("name", functions), like("name", modules)}));
}

Filter Filter::text(const std::string& glob) {
  const Globs anywhere = {'*' + glob + '*'};
  const Pattern pattern(glob);
  Filter own(Statement("{instr|strpos}(r.search, ?) > 0", pattern.longest_piece));
  // In that column, these could reach from one value into the next.
  if (pattern.has_wildcard || glob.find('\n') != glob.npos) {
    std::vector<Filter> places;
    places.reserve(tables::kSearchedFields.size() + 1);
    for (const Field searched : tables::kSearchedFields)
      places.push_back(field(searched, anywhere));
    places.push_back(Filter(has_annotation(like("a.value", anywhere))));
    own = own && any_of(places);
  }
  return any_of({group_title(anywhere), on_stack(anywhere, anywhere), own});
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

Filter Filter::lacks_lines_for(std::string_view build_id) {
  return Filter(
      Statement{"r.build_set IN (SELECT id FROM build_sets WHERE build_id = ?)", build_id});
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

// These tend to hold for many groups, whose reports SQLite reads far sooner in order of time than
// group by group. The '+' keeps it from the index of groups.
Filter Filter::of_group(const Statement& condition) {
  return Filter(is_in("{+|}r.group_id", {"SELECT g.id FROM crash_groups g WHERE ?", condition}),
                true);
}

Filter Filter::group_state(GroupState state) { return of_group({"g.state = ?", name_of(state)}); }
Filter Filter::group_title(const Globs& globs) { return of_group(like("g.title", globs)); }

Filter Filter::group_first_release(const Globs& globs) {
  return of_group(like(tables::kFirstRelease, globs));
}

Filter Filter::group_first_seen_since(int64_t time_us) {
  return of_group({"? >= ?", Statement(tables::kFirstTime), time_us});
}

}  // namespace epitaph
