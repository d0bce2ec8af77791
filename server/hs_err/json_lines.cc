#include "server/hs_err/json_lines.h"

#include <nlohmann/json.hpp>

#include "schema/text/text.h"

namespace epitaph::hs_err {

std::string without_json(std::string text, size_t banner) {
  constexpr size_t kTellingLength = 20;
  const std::string words = text.substr(banner, kTellingLength);
  std::string_view rest = std::string_view(text).substr(text.rfind('\n', banner) + 1);
  std::string field;  // the one that holds the banner
  std::string output;
  while (!rest.empty()) {
    const auto record = nlohmann::json::parse(take_line(rest), nullptr, false);
    for (auto each = record.begin(); record.is_object() && each != record.end(); ++each) {
      const auto* line = each->get_ptr<const std::string*>();
      if (line && field.empty() && line->find(words) != std::string::npos) field = each.key();
      if (line && each.key() == field)
        output.append(*line).append(line->ends_with('\n') ? "" : "\n");
    }
    if (field.empty()) return text;
  }
  return output;
}

}  // namespace epitaph::hs_err
