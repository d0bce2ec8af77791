#pragma once

#include <string>
#include <utility>
#include <vector>

#include "server/store/edit.h"

namespace epitaph {
namespace v1 {
class Report;
}

// What queries can ask about a report.
class Facts {
 public:
  Facts() = default;
  explicit Facts(const v1::Report& report);

  // Gives the values their codes. The result is sorted.
  std::vector<Term> intern(Edit& edit) const;

 private:
  // The members of a set, each a byte for its field, its text and a NUL; and their hash.
  struct Set {
    std::string members;
    std::string name;

    void add(Field field, std::string_view text);
    void close();
    void intern(Edit& edit, Field field, std::vector<Term>& terms) const;
  };

  void add_stack(const v1::Report& report);
  void add_annotations(const v1::Report& report);

  uint32_t pid_ = 0;
  uint32_t captured_process_ = 0;
  std::vector<std::pair<Field, std::string>> texts_;
  std::vector<std::pair<std::string, std::string>> annotations_;
  Set stack_;
  Set builds_;
};

}  // namespace epitaph
