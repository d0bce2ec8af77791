#include "server/http/site.h"

#include <absl/strings/str_replace.h>
#include <arpa/inet.h>
#include <re2/re2.h>

#include <algorithm>

#include "schema/text/text.h"
#include "server/http/assets.h"
#include "server/http/json_api.h"

namespace epitaph::http {
namespace {

constexpr std::string_view kApi = "/api/v1/";

// "::1" for "[::1]:8080".
std::string host_of(std::string_view authority) {
  if (authority.starts_with('[')) return lower_case(authority.substr(1, authority.find(']') - 1));
  return lower_case(authority.substr(0, authority.find(':')));
}

bool is_ip_address(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

// It names its files relative to its own path, since a proxy may serve it under any other. For a
// path that is no view, it is what says so.
Response dashboard_page(const std::string& path) {
  static const RE2 kView("/(groups|reports)(/[^/]*)?/?|/(fleet/?)?");
  std::string root = "./";
  for (auto depth = std::ranges::count(path, '/'); depth > 1; --depth) root += "../";
  const Asset& page = dashboard_assets().front();
  return {.status = RE2::FullMatch(path, kView) ? 200U : 404U,
          .type = page.type,
          .body = absl::StrReplaceAll(std::string(page.plain), {{"{root}", root}})};
}

Response dashboard_file(const Request& request) {
  const auto assets = dashboard_assets().subspan(1);
  const auto asset = std::ranges::find(assets, request.path, &Asset::path);
  if (asset == assets.end()) return dashboard_page(request.path);
  // Its name has a digest of its content.
  Response response{
      .type = asset->type,
      .body = std::string(request.accepts_gzip ? asset->gzipped : asset->plain),
      .headers = {{"Vary", "Accept-Encoding"}, {"Cache-Control", "max-age=31536000, immutable"}}};
  if (request.accepts_gzip) response.headers.emplace_back("Content-Encoding", "gzip");
  return response;
}

}  // namespace

Site::Site(Api& api, const Tokens& tokens, std::string_view listen_host,
           const std::vector<std::string>& names)
    : api_(api), tokens_(tokens), listen_host_(lower_case(listen_host)) {
  for (const std::string& name : names) names_.push_back(host_of(name));
}

bool Site::is_named(std::string_view authority) const {
  return std::ranges::count(names_, host_of(authority)) > 0;
}

// Another site can point a name of its own at this server (DNS rebinding), and its pages are then
// of the same origin. It cannot do so with an address, and its pages have no token.
bool Site::serves_host(std::string_view authority) const {
  const std::string host = host_of(authority);
  return (tokens_.required() && names_.empty()) || is_named(authority) || host == "localhost" ||
         host == listen_host_ || is_ip_address(host);
}

bool Site::is_own_origin(const Request& request) const {
  if (request.fetch_site == "same-origin") return true;
  if (!request.fetch_site.empty() && request.fetch_site != "none") return false;
  if (request.origin.empty()) return true;
  const size_t scheme = request.origin.find("://");
  if (scheme == std::string::npos) return false;
  const std::string authority = lower_case(request.origin.substr(scheme + 3));
  // A proxy may have rewritten the Host header.
  return authority == lower_case(request.host) ||
         (host_of(authority) != host_of(request.host) && is_named(authority));
}

Response Site::answer(const Request& request) const {
  if (!serves_host(request.host)) {
    return error_response(
        403, fmt::format("this server is not known as \"{}\": allow the name with --http-host",
                         shortened(host_of(request.host), 100)));
  }
  const bool is_api = request.path.starts_with(kApi);
  if (request.method != "GET" && request.method != "HEAD" &&
      (request.method != "POST" || !is_api)) {
    Response response = error_response(405, "that method is not allowed here");
    response.headers.emplace_back("Allow", is_api ? "GET, HEAD, POST" : "GET, HEAD");
    return response;
  }
  if (!is_api && request.path.starts_with("/api/"))
    return error_response(404, "the API is under /api/v1/");
  if (!is_api) return dashboard_file(request);
  if (!is_own_origin(request)) return error_response(403, "requests from other sites are refused");
  return answer_api(api_, bearer_token(request.authorization),
                    std::string_view(request.path).substr(kApi.size()), request);
}

void add_security_headers(Response& response) {
  response.headers.insert(response.headers.begin(),
                          {{"Content-Security-Policy",
                            "default-src 'none'; script-src 'self'; style-src 'self'; img-src "
                            "'self'; connect-src 'self'; "
                            "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                            "require-trusted-types-for 'script'"},
                           {"X-Content-Type-Options", "nosniff"},
                           {"Referrer-Policy", "same-origin"},
                           {"Cross-Origin-Resource-Policy", "same-origin"},
                           {"Cache-Control", "no-store"}});
}

}  // namespace epitaph::http
