#pragma once

#include <memory>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/channel/channel.h"

namespace google::protobuf {
class Message;
}

namespace epitaph {
namespace v1 {
class Report;
class UploadResponse;
}  // namespace v1

class Api;
class Store;

struct SessionOptions {
  ChannelSettings channel;
  std::string directory;  // the state directory; empty for the default
  std::string database;   // empty for the one in the state directory
};

// The server that is named or, with none, the local database. It opens either on first use.
class Session {
 public:
  explicit Session(SessionOptions options);
  ~Session();

  // Waits and tries again, for a while, when a busy server asks for that. The error's code is
  // EINVAL when the request itself is at fault, ENOENT when it names nothing, and EMSGSIZE when it
  // is too large for a proxy.
  Result<> call(const google::protobuf::Message& request, google::protobuf::Message& response);

  template <typename Response>
  Result<Response> ask(const google::protobuf::Message& request) {
    Response response;
    if (auto called = call(request, response); !called) return called.error();
    return response;
  }

  // One result for each report, in order. It cuts attachments that would pass the server's limit.
  Result<std::vector<v1::UploadResponse>> upload(std::vector<v1::Report>& reports);

  // In local mode, moves what waits in the spool to the database. Opening does so too.
  void take_in_spool();

 private:
  Result<> open();

  SessionOptions options_;
  std::string token_;
  bool has_spool_ = false;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Api> api_;
};

// The user's time zone: seconds east of UTC now, and its name, such as "Europe/Berlin", if it has
// one.
int32_t local_utc_offset();
std::string local_time_zone();

// A request for the query, in that zone.
template <typename Request>
Request request_for(const std::string& query) {
  Request request;
  request.set_query(query);
  request.set_utc_offset_seconds(local_utc_offset());
  request.set_time_zone(local_time_zone());
  return request;
}

}  // namespace epitaph
