#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace epitaph {

// A mistake in a query, at the bytes [start, end).
struct QueryMistake {
  std::string message;
  uint32_t start = 0;
  uint32_t end = 0;
  std::string suggestion;  // a replacement for those bytes, if there is a likely one
};

// How a call of the API ended. `return {};` is success.
struct [[nodiscard]] Status {
  // The values are gRPC's.
  enum class Code {
    kOk = 0,
    kInvalidArgument = 3,
    kNotFound = 5,
    kPermissionDenied = 7,
    kResourceExhausted = 8,
    kTooLarge = 11,  // for a proxy on the way; no server answers so
    kInternal = 13,
    kUnavailable = 14,
    kUnauthenticated = 16,
  };

  Code code = Code::kOk;
  std::string message;
  std::chrono::milliseconds retry_after{0};
  std::optional<QueryMistake> mistake;

  explicit operator bool() const { return code == Code::kOk; }

  static Status invalid(std::string message) {
    return {Code::kInvalidArgument, std::move(message)};
  }
  static Status not_found(std::string message) { return {Code::kNotFound, std::move(message)}; }
};

}  // namespace epitaph
