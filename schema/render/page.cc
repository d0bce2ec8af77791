#include "schema/render/page.h"

#include <array>

#include "schema/text/text.h"

namespace epitaph {

std::string Page::styled(Style style, std::string_view text) const {
  constexpr std::array kCodes = {"0", "1", "2", "1;31", "33", "36", "35"};
  if (!colour_ || style == Style::kPlain || text.empty()) return for_terminal(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(style)),
                     for_terminal(text));
}

bool Page::line(std::string_view escaped) {
  output_.buffer().append(escaped) += '\n';
  return output_.drain();
}

void Page::heading(std::string_view text) {
  line();
  line(styled(Style::kBold, text));
}

void Page::block(std::string_view text, std::string_view indent) {
  while (!text.empty()) line(std::string(indent) + lines_for_terminal(take_line(text)));
}

}  // namespace epitaph
