#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schema/base/result.h"

namespace epitaph {

inline constexpr uint16_t kDefaultServerPort = 7450;

struct NetworkAddress {
  std::string host;  // an IPv6 address has no brackets here
  uint16_t port = 0;

  // Takes HOST:PORT, [IPV6]:PORT, HOST, or :PORT, which means 127.0.0.1.
  static Result<NetworkAddress> parse(std::string_view text, uint16_t default_port);

  // Decided from the text alone: "localhost", or an address of the loopback interface.
  bool is_loopback() const;
  std::string text() const;
};

}  // namespace epitaph
