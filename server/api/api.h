#pragma once

#include <span>
#include <string>
#include <string_view>

#include "server/api/status.h"

namespace google::protobuf {
class Message;
}

namespace epitaph {

enum class Scope { kIngest, kRead, kAdmin, kSymbols };

// One call of the services in ingest.proto, query.proto and admin.proto.
struct Method {
  std::string name;  // "ListReports"
  std::string path;  // "/epitaph.v1.Query/ListReports"
  Scope scope;
  // Prototypes: New() makes a message to fill.
  const google::protobuf::Message* request;
  const google::protobuf::Message* response;
};

std::span<const Method> methods();
// Null when there is none of that name.
const Method* find_method(std::string_view name);
// The method that takes this request. Each takes a type of its own.
const Method& method_for(const google::protobuf::Message& request);

// All services, whatever carries them: in this process, or on a server reached through gRPC.
// Any thread may call. A call blocks, so it does not belong on an event loop.
class Api {
 public:
  virtual ~Api() = default;

  // Runs the method that takes `request`, if the bearer token (which may be empty) has its scope.
  // `response` is an empty message of the method's response type.
  virtual Status call(std::string_view token, const google::protobuf::Message& request,
                      google::protobuf::Message& response) = 0;
};

}  // namespace epitaph
