#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "handler/unwind/frame.h"

namespace epitaph {

struct Score {
  size_t checked = 0;
  size_t wrong = 0;  // a frame that is not there, or one left out with no gap or guess to say so
  size_t unresolved = 0;  // right as far as it goes, but with a gap, a guess or an early end
};

// Judges walks against the stack that Stepped.java keeps of itself.
//
// A method's frame exists a little before it adds its number and a little after it takes it off.
// So a walk must show exactly the numbered methods and may then show either the next one to be
// added, or those just taken off. One that has been seen gone may not come back.
class ShadowStack {
 public:
  void update(uint64_t path);

  // False for a walk worth looking at. A wrong claim about the next method shows only later.
  bool judge(const WalkedStack& stack, const std::string& code_kind);

  const std::map<std::string, Score>& scores() const { return scores_; }
  std::string describe() const;

 private:
  using Numbers = std::vector<int>;

  bool matches(const Numbers& walked, bool rough, const std::string& code_kind);

  Numbers methods_;  // outermost first
  Numbers leaving_;
  std::set<int> inlinable_{17, 18, 26};
  std::map<std::pair<int, std::string>, size_t> entering_;
  std::map<std::string, Score> scores_;
};

}  // namespace epitaph
