// Shell completion. The scripts only pass the line to `crashctl complete`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace epitaph {

class Session;

// For bash, zsh or fish.
std::string_view completion_script(std::string_view shell);

enum class Operands { kOther, kQuery, kGroups, kReports };

// What the last of a command's words could become. Failures yield nothing.
std::vector<std::string> complete_operand(Session& session, Operands operands,
                                          const std::string& word);

}  // namespace epitaph
