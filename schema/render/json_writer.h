#pragma once

#include <fmt/core.h>

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace epitaph {

// Appends JSON to a string, placing the commas. Any bytes are safe as text: the output is valid
// UTF-8 and holds no character that steers a terminal.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  JsonWriter& key(std::string_view name);
  void text(std::string_view value);
  void number(std::integral auto value) { raw(fmt::format("{}", value)); }
  // A value that is JSON already.
  void raw(std::string_view json);
  // `content` writes the members or the elements.
  void object(std::invocable auto content) { nest('{', content, '}'); }
  void array(std::invocable auto content) { nest('[', content, ']'); }

  // Members that are left out when empty, zero or false.
  void field(std::string_view name, std::string_view value) {
    if (!value.empty()) key(name).text(value);
  }
  void field(std::string_view name, std::integral auto value) {
    if (value) key(name).number(value);
  }
  void flag(std::string_view name, bool value) {
    if (value) key(name).raw("true");
  }
  // Both NAME, as text, and NAME_us.
  void time(const std::string& name, int64_t time_us);

  void objects(std::string_view name, const auto& items, auto put_members) {
    key(name).array([&] {
      for (const auto& item : items) object([&] { put_members(item); });
    });
  }

 private:
  void nest(char open, auto& content, char close) {
    raw({&open, 1});
    needs_comma_ = false;
    content();
    out_ += close;
    needs_comma_ = true;
  }

  std::string& out_;
  bool needs_comma_ = false;
};

}  // namespace epitaph
