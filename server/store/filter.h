#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/store/records.h"
#include "server/store/sql.h"

namespace epitaph {

// Each matches a whole text, in any ASCII letter case. '*' stands for any text, and '\' takes the
// next character literally. A list of them means any.
using Globs = std::vector<std::string>;

// A condition on reports. By default, every report meets it.
class Filter {
 public:
  Filter() = default;

  static Filter all_of(const std::vector<Filter>& parts);
  static Filter any_of(const std::vector<Filter>& parts);
  Filter operator&&(const Filter& other) const { return all_of({*this, other}); }
  Filter operator||(const Filter& other) const { return any_of({*this, other}); }
  Filter operator!() const;
  // The same, for one test that most reports are known to pass.
  Filter likely() const;

  static Filter field(Field field, const Globs& globs);
  static Filter annotation(std::string_view key, const std::string& glob);
  static Filter on_stack(const Globs& functions, const Globs& modules);
  // In any part of a text that free text is looked for in.
  static Filter text(const std::string& glob);
  static Filter pid(int64_t pid);
  static Filter process_mark(int64_t mark);
  static Filter id_prefix(std::string_view lower_case_hex);
  static Filter has_body();
  static Filter lacks_lines_for(std::string_view build_id);

  // For a range that may be long, Reader::during() is quicker.
  static Filter since(int64_t time_us);
  static Filter before(int64_t time_us);
  static Filter older_than(Position position);
  static Filter newer_than(Position position);
  static Filter number_above(int64_t number);
  static Filter arrived_after(const Moment& moment);

  // These hold for all of a group's reports or for none.
  static Filter groups(const std::vector<std::string>& ids);
  static Filter group_state(GroupState state);
  static Filter group_owner(const Globs& globs);
  static Filter group_title(const Globs& globs);
  static Filter group_first_release(const Globs& globs);
  static Filter group_first_service(const Globs& globs);  // that of its first release
  static Filter group_first_seen_since(int64_t time_us);

  bool is_everything() const { return condition_.text().empty(); }
  // Whether it takes or leaves each group whole, which makes counting quick.
  bool is_on_groups() const { return on_groups_; }
  // For the store: about a row `r` of `reports` or, if it is on groups, any with a `group_id`.
  sql::Statement condition() const { return is_everything() ? "TRUE" : condition_; }

 private:
  explicit Filter(sql::Statement condition, bool on_groups = false)
      : condition_(std::move(condition)), on_groups_(on_groups) {}

  static Filter join(const std::vector<Filter>& parts, std::string_view word);
  static Filter of_group(const sql::Statement& condition);

  sql::Statement condition_;
  bool on_groups_ = true;
};

}  // namespace epitaph
