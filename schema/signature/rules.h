#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "schema/base/result.h"

namespace epitaph {

// The text of built_in.rules, which also describes the syntax.
std::string_view built_in_rules();

// What the rules make of one frame.
struct Verdict {
  enum Role { kKeep, kShow, kSkip };

  std::string function;  // both as renamed
  std::string module;
  Role role = kKeep;
  bool entry = false;
  bool cut = false;
};

// Which frames tell bugs apart, and how they are spelled. Thread-safe.
class Rules {
 public:
  // The custom rules, followed by the built-in ones. An error names the line.
  static Result<std::shared_ptr<const Rules>> parse(std::string_view custom);
  // The built-in ones alone.
  static const Rules& built_in();
  ~Rules();

  // Either name may be empty. Verdicts are remembered, as most frames come again.
  std::shared_ptr<const Verdict> judge(std::string_view function, std::string_view module) const;
  // Empty when no label rule matches.
  std::string label(std::string_view message) const;

 private:
  struct Content;

  Rules();

  std::unique_ptr<Content> content_;
};

// "ns::Map::find" for "int ns::(anonymous namespace)::Map<A, B>::find<C>(C const&) const".
std::string bare_function(std::string_view function);

}  // namespace epitaph
