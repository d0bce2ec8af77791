#include "schema/channel/address.h"

#include <arpa/inet.h>

#include <charconv>

#include "schema/text/text.h"

namespace epitaph {

Result<NetworkAddress> NetworkAddress::parse(std::string_view text, uint16_t default_port) {
  const Error mistake = failure("'{}' is not HOST:PORT", for_terminal(text));
  NetworkAddress address{.port = default_port};
  std::string_view host = text;
  if (const size_t colon = text.rfind(':'); colon != text.npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + colon + 1, end, address.port);
    if (parsed.ec != std::errc() || parsed.ptr != end) return mistake;
  }
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != host.npos) {
    return mistake;
  }
  if (text.empty() || host.find_first_of("/@[] \t") != host.npos) return mistake;
  address.host = host.empty() ? "127.0.0.1" : lower_case(host);
  return address;
}

bool NetworkAddress::is_loopback() const {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

std::string NetworkAddress::text() const {
  return host.find(':') == host.npos ? fmt::format("{}:{}", host, port)
                                     : fmt::format("[{}]:{}", host, port);
}

}  // namespace epitaph
