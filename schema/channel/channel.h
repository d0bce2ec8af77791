// How the uploader and crashctl reach a server.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "schema/base/result.h"

namespace grpc {
class Channel;
}

namespace epitaph {

// The most that one call may carry in reports.
inline constexpr size_t kMaxUploadBytes = size_t{16} << 20;
// The trailer in which a busy server says how many milliseconds to stay away.
inline constexpr const char* kPushbackTrailer = "grpc-retry-pushback-ms";

struct ChannelSettings {
  // EPITAPH_SERVER: addresses separated by commas. Traffic that leaves this host uses TLS, as does
  // any with a CA or a certificate named below. "https://" or "http://" in front decides instead.
  std::string servers;
  std::string token;       // EPITAPH_TOKEN
  std::string token_file;  // EPITAPH_TOKEN_FILE, read when there is no token
  std::string tls_ca;      // EPITAPH_TLS_CA: a PEM file to trust in place of the system's roots
  std::string tls_cert;    // EPITAPH_TLS_CERT and EPITAPH_TLS_KEY: for mutual TLS
  std::string tls_key;

  static ChannelSettings from_environment();
};

struct ServerChannel {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
};

// One channel for each server, in order. None connects before its first call, or through a proxy.
Result<std::vector<ServerChannel>> open_channels(const ChannelSettings& settings);

// Empty when the settings name none.
Result<std::string> read_token(const ChannelSettings& settings);

}  // namespace epitaph
