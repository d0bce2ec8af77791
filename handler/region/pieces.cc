#include "handler/region/pieces.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>

#include "schema/handoff/region.h"

namespace epitaph {
namespace {

using Arguments = std::deque<std::string_view>;

constexpr int64_t kWidest = handoff::kBlobBytes + 1;

bool is_one_of(char character, std::string_view these) {
  return these.find(character) != these.npos;
}

template <typename T>
T take(Arguments& arguments) {
  T value{};
  if (arguments.empty()) return value;
  arguments.front().copy(reinterpret_cast<char*>(&value), sizeof value);
  arguments.pop_front();
  return value;
}

std::string_view take_run(std::string_view& text, std::string_view these) {
  const std::string_view run = text.substr(0, text.find_first_not_of(these));
  text.remove_prefix(run.size());
  return run;
}

int take_number(std::string_view& text, Arguments& arguments) {
  int64_t number = 0;
  if (!take_run(text, "*").empty()) number = take<int64_t>(arguments);
  for (const char digit : take_run(text, "0123456789")) {
    number = std::clamp(number, -kWidest, kWidest) * 10 + (digit - '0');
  }
  return static_cast<int>(std::clamp(number, -kWidest, kWidest));
}

// The format that reaches snprintf is built here, from parts that are known to be harmless.
std::string converted(const std::string_view conversion, Arguments& arguments) {
  std::string_view rest = conversion;
  take_run(rest, "%");
  if (conversion == "%%") return "%";
  const std::string flags(take_run(rest, "-+ #0'"));
  const int width = take_number(rest, arguments);
  const int precision = take_run(rest, ".").empty() ? -1 : take_number(rest, arguments);
  const std::string_view length = take_run(rest, "hljztL");
  const char letter = rest.size() == 1 ? rest[0] : '\0';

  const auto print = [&](std::string_view modifier, auto value) {
    const std::string format = "%" + flags + "*.*" + std::string(modifier) + letter;
    std::string text(kWidest + 1, '\0');
    const int size = snprintf(text.data(), text.size(), format.c_str(), width, precision, value);
    return text.substr(0, std::clamp<int64_t>(size, 0, kWidest));
  };
  if (is_one_of(letter, "diouxX")) {
    if (length.empty() || length == "h" || length == "hh")
      return print(length, take<int>(arguments));
    return print("l", take<int64_t>(arguments));
  }
  if (is_one_of(letter, "aAeEfFgG")) return print("", take<double>(arguments));
  if (letter == 'p') return print("", take<void*>(arguments));
  if (letter == 'c' && length.empty()) return print("", take<int>(arguments));
  if (letter == 's' && length.empty() && !arguments.empty()) {
    return print("", std::string(arguments.front()).c_str());
  }
  return std::string(conversion);
}

}  // namespace

std::optional<std::string> join_pieces(std::string_view pieces) {
  std::string text;
  Arguments arguments;
  while (!pieces.empty() && text.size() <= handoff::kBlobBytes) {
    handoff::Piece piece{};
    pieces.copy(reinterpret_cast<char*>(&piece), sizeof piece);
    if (pieces.size() < sizeof piece + piece.size) return std::nullopt;
    const std::string_view bytes = pieces.substr(sizeof piece, piece.size);
    pieces.remove_prefix(sizeof piece + piece.size);
    if (piece.kind == handoff::Piece::kBytes) {
      text += bytes;
    } else if (piece.kind == handoff::Piece::kArgument) {
      arguments.push_back(bytes);
    } else if (piece.kind == handoff::Piece::kConversion) {
      text += converted(bytes, arguments);
      arguments.clear();
    } else {
      return std::nullopt;
    }
  }
  return text;
}

}  // namespace epitaph
