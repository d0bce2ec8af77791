// One call to one server.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "schema/channel/channel.h"

namespace google::protobuf {
class Message;
}

namespace epitaph {

struct CallOutcome {
  int code = 0;  // gRPC's; zero is success
  std::string message;
  std::chrono::milliseconds pushback{};  // how long a busy server asks us to stay away
  bool too_large = false;                // a proxy refused the request for its size
};

// `path` is like "/epitaph.v1.Ingest/Upload", and the token may be empty. A request that a proxy
// finds too large is sent once more, compressed, within the same timeout.
CallOutcome call_server(const ServerChannel& server, const std::string& path,
                        std::string_view token, std::chrono::milliseconds timeout,
                        const google::protobuf::Message& request,
                        google::protobuf::Message& response);

}  // namespace epitaph
