#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>
#include <variant>

namespace epitaph {

// Why something failed, in words for the person who has to fix it.
struct Error {
  std::string message;
  int system_code = 0;  // errno, where a system call was the cause
};

template <typename... Args>
Error failure(fmt::format_string<Args...> format, Args&&... args) {
  return {fmt::format(format, std::forward<Args>(args)...)};
}

// Like failure(), followed by what errno says.
template <typename... Args>
Error system_failure(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  return {fmt::format(format, std::forward<Args>(args)...) + ": " +
              std::generic_category().message(code),
          code};
}

// A value or an Error. `Result<>` has no value, and `return {};` is its success.
template <typename T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result()
    requires std::is_same_v<T, std::monostate>
  = default;
  Result(T value) : state_(std::move(value)) {}
  Result(Error error) : state_(std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Error& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Error> state_;
};

}  // namespace epitaph
