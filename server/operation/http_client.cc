#include "server/operation/http_client.h"

#include <absl/cleanup/cleanup.h>
#include <curl/curl.h>

#include <memory>

namespace epitaph {

Result<> send_request(const HttpRequest& request, std::stop_token stop, HttpResponse* response) {
  thread_local const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                                curl_easy_cleanup);
  // Many receivers never answer "Expect: 100-continue".
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const std::string& header : request.headers)
    curl_slist_append(headers.get(), header.c_str());
  CURL* curl = handle.get();
  const absl::Cleanup forget = [&] { curl_easy_reset(curl); };
  const curl_write_callback on_data = [](char* data, size_t, size_t size, void* context) {
    const auto& take = static_cast<const HttpRequest*>(context)->on_data;
    return !take || take({data, size}) ? size : 0;
  };
  const curl_xferinfo_callback on_progress = [](void* context, curl_off_t, curl_off_t, curl_off_t,
                                                curl_off_t) -> int {
    return static_cast<std::stop_token*>(context)->stop_requested();
  };
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "epitaph-server/" EPITAPH_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  // That would end an answer before its headers, which say how long to wait.
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, static_cast<long>(!response));
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, static_cast<long>(request.timeout.count()));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &request);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (request.body) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body->c_str());
  const CURLcode code = curl_easy_perform(curl);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (response) {
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    curl_header* limits = nullptr;
    const bool has_limits =
        curl_easy_header(curl, "X-Sentry-Rate-Limits", 0, CURLH_HEADER, -1, &limits) == CURLHE_OK;
    *response = {status, std::chrono::seconds(seconds), has_limits ? limits->value : ""};
  }
  if (status >= 300) return failure("HTTP status {}", status);
  if (code != CURLE_OK) return Error{curl_easy_strerror(code)};
  return {};
}

}  // namespace epitaph
