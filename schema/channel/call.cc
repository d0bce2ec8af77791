#include "schema/channel/call.h"

#include <google/protobuf/message.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <charconv>

namespace epitaph {
namespace {

using google::protobuf::Message;
using std::chrono::milliseconds;

milliseconds pushback_of(const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  int count = 0;
  if (const auto trailer = trailers.find(kPushbackTrailer); trailer != trailers.end())
    std::from_chars(trailer->second.begin(), trailer->second.end(), count);
  return milliseconds(count);
}

// gRPC has no code for this. It gives HTTP's 413 as text, and a proxy that speaks gRPC says so.
bool is_too_large(const grpc::Status& status) {
  const std::string message = status.error_message();
  return message.ends_with("http2 header with status: 413") ||
         (status.error_code() == grpc::RESOURCE_EXHAUSTED &&
          message.find("larger than max") != message.npos);
}

}  // namespace

CallOutcome call_server(const ServerChannel& server, const std::string& path,
                        std::string_view token, milliseconds timeout, const Message& request,
                        Message& response) {
  const auto deadline = std::chrono::system_clock::now() + timeout;
  const auto call = [&](bool compressed) {
    grpc::ClientContext context;
    context.set_deadline(deadline);
    if (compressed) context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
    if (!token.empty()) context.AddMetadata("authorization", "Bearer " + std::string(token));
    grpc::CompletionQueue queue;
    const auto reader = grpc::TemplatedGenericStub<Message, Message>(server.channel)
                            .PrepareUnaryCall(&context, path, request, &queue);
    grpc::Status status;
    reader->StartCall();
    reader->Finish(&response, &status, &status);
    queue.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) continue;
    return CallOutcome{status.error_code(), status.error_message(), pushback_of(context),
                       is_too_large(status)};
  };
  // Compressing costs more time than it saves, unless the request cannot pass otherwise.
  CallOutcome outcome = call(false);
  if (outcome.too_large) outcome = call(true);
  return outcome;
}

}  // namespace epitaph
