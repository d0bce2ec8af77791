#include "server/http/exchange.h"

#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "schema/render/json_writer.h"

namespace epitaph::http {
namespace {

std::string decoded(std::string_view text) {
  if (text.empty()) return "";
  int length = 0;
  const std::unique_ptr<char, decltype(&curl_free)> bytes(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &length), &curl_free);
  return {bytes.get(), static_cast<size_t>(length)};
}

unsigned http_status(Status::Code code) {
  switch (code) {
    case Status::Code::kInvalidArgument:
      return 400;
    case Status::Code::kUnauthenticated:
      return 401;
    case Status::Code::kPermissionDenied:
      return 403;
    case Status::Code::kNotFound:
      return 404;
    case Status::Code::kResourceExhausted:
      return 429;
    case Status::Code::kUnavailable:
      return 503;
    default:
      return 500;
  }
}

Response error_with(unsigned status, std::string_view message,
                    const std::optional<QueryMistake>& mistake) {
  Response response{.status = status};
  JsonWriter json(response.body);
  json.object([&] {
    json.key("error").object([&] {
      json.key("message").text(message);
      if (!mistake) return;
      json.key("start").number(mistake->start);
      json.key("end").number(mistake->end);
      json.field("suggestion", mistake->suggestion);
    });
  });
  response.body += '\n';
  return response;
}

}  // namespace

void read_target(std::string_view target, Request& request) {
  const size_t mark = std::min(target.find('?'), target.size());
  request.path = decoded(target.substr(0, mark));
  std::string query(target.substr(mark));
  std::ranges::replace(query, '+', ' ');
  for (std::string_view rest = query; !rest.empty();) {
    const std::string_view pair = rest.substr(1, rest.find('&', 1) - 1);
    rest.remove_prefix(pair.size() + 1);
    const size_t sign = pair.find('=');
    if (pair.empty()) continue;
    request.parameters.emplace_back(
        decoded(pair.substr(0, sign)),
        sign == std::string_view::npos ? "" : decoded(pair.substr(sign + 1)));
  }
}

Response error_response(unsigned status, std::string_view message) {
  return error_with(status, message, {});
}

Response error_response(const Status& status) {
  Response response = error_with(http_status(status.code), status.message, status.mistake);
  if (status.code == Status::Code::kUnauthenticated)
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (const auto wait = std::chrono::ceil<std::chrono::seconds>(status.retry_after).count();
      wait > 0) {
    response.headers.emplace_back("Retry-After", std::to_string(wait));
  }
  return response;
}

}  // namespace epitaph::http
