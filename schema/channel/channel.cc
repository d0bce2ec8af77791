#include "schema/channel/channel.h"

#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "schema/base/files.h"
#include "schema/channel/address.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMaxCredentialBytes = 4 << 20;
constexpr int kMaxResponseBytes = 128 << 20;

// Reads each file that has a path into its string.
Result<> read_pem_files(std::initializer_list<std::pair<std::string, std::string*>> files) {
  for (const auto& [path, content] : files) {
    if (path.empty()) continue;
    auto pem = read_file(path, kMaxCredentialBytes);
    if (!pem) return pem.error();
    if (pem->find("-----BEGIN") == pem->npos) return failure("{} is not a PEM file", path);
    *content = std::move(*pem);
  }
  return {};
}

Result<std::shared_ptr<grpc::ChannelCredentials>> tls_credentials(const ChannelSettings& settings) {
  if (settings.tls_cert.empty() != settings.tls_key.empty()) {
    return failure("mutual TLS needs both EPITAPH_TLS_CERT and EPITAPH_TLS_KEY");
  }
  grpc::SslCredentialsOptions options;
  const auto read = read_pem_files({{settings.tls_ca, &options.pem_root_certs},
                                    {settings.tls_cert, &options.pem_cert_chain},
                                    {settings.tls_key, &options.pem_private_key}});
  if (!read) return read.error();
  return grpc::SslCredentials(options);
}

// gRPC complains of each page with which a proxy refuses a call, also when the next call succeeds.
void log_from_grpc(gpr_log_func_args* entry) {
  std::string_view message = entry->message;
  // These two say at length what the third does.
  if (message.find("grpc/roots.pem") != message.npos ||
      message.starts_with("Failed to create channel args during subchannel creation")) {
    return;
  }
  if (message.starts_with("Could not get default pem root certs")) {
    message = "this system has no CA certificates; install them, or set EPITAPH_TLS_CA";
  }
  if (message.find("key=content-type") == message.npos)
    std::fprintf(stderr, "grpc: %s\n", for_terminal(message).c_str());
}

Result<ServerChannel> open_channel(std::string_view server, const ChannelSettings& settings) {
  const bool https = server.starts_with("https://");
  const bool http = server.starts_with("http://");
  if (https || http) server.remove_prefix(server.find("//") + 2);
  if (server.ends_with('/')) server.remove_suffix(1);
  const auto address = NetworkAddress::parse(server, https ? 443 : kDefaultServerPort);
  if (!address) return address.error();

  auto credentials = grpc::InsecureChannelCredentials();
  const bool has_files = !(settings.tls_ca + settings.tls_cert + settings.tls_key).empty();
  if (https || (!http && (has_files || !address->is_loopback()))) {
    auto tls = tls_credentials(settings);
    if (!tls) return tls.error();
    credentials = std::move(*tls);
  }
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 5000);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetMaxReceiveMessageSize(kMaxResponseBytes);
  return ServerChannel{address->text(), grpc::CreateCustomChannel("dns:///" + address->text(),
                                                                  credentials, arguments)};
}

}  // namespace

ChannelSettings ChannelSettings::from_environment() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value ? value : "");
  };
  return {variable("EPITAPH_SERVER"), variable("EPITAPH_TOKEN"),    variable("EPITAPH_TOKEN_FILE"),
          variable("EPITAPH_TLS_CA"), variable("EPITAPH_TLS_CERT"), variable("EPITAPH_TLS_KEY")};
}

Result<std::vector<ServerChannel>> open_channels(const ChannelSettings& settings) {
  gpr_set_log_function(log_from_grpc);
  std::vector<ServerChannel> channels;
  std::istringstream list(settings.servers);
  for (std::string server; std::getline(list, server, ',');) {
    if (trimmed(server).empty()) continue;
    auto channel = open_channel(trimmed(server), settings);
    if (!channel) return channel.error();
    channels.push_back(std::move(*channel));
  }
  if (channels.empty()) return failure("no server is named");
  return channels;
}

Result<std::string> read_token(const ChannelSettings& settings) {
  std::string text = settings.token;
  if (text.empty() && !settings.token_file.empty()) {
    auto content = read_file(settings.token_file, kMaxCredentialBytes);
    if (!content) return content.error();
    text = content->substr(content->starts_with("\xEF\xBB\xBF") ? 3 : 0);
  }
  const std::string_view token = trimmed(text);
  // gRPC aborts the process on a header that it may not send.
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    return failure("a token is one word of printable ASCII");
  }
  return std::string(token);
}

}  // namespace epitaph
