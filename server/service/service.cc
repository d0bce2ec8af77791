#include "server/service/service.h"

#include <mutex>

#include "schema/signature/frames.h"
#include "server/admin/admin.h"
#include "server/admin/transactions.h"
#include "server/ingest/heartbeats.h"
#include "server/ingest/ingest.h"
#include "server/query/answers.h"

namespace epitaph {

using google::protobuf::Message;

class Service::Handlers {
 public:
  Handlers(Store& store, IngestOptions options)
      : store_(store),
        processors_(store),
        ingest_(store, processors_, options),
        heartbeats_(store),
        admin_(store, processors_) {
    const auto upload = [this](auto& request, auto& response) {
      return ingest_.upload(request, response);
    };
    add<v1::UploadRequest, v1::UploadResponse>(upload);
    add<v1::UploadBatchRequest, v1::UploadBatchResponse>(upload);
    add<v1::HeartbeatRequest, v1::HeartbeatResponse>(
        [this](auto& request, auto&) { return heartbeats_.take(request); });

    const auto query = [this](auto& request, auto& response) { return ask(request, response); };
    add<v1::ListReportsRequest, v1::ListReportsResponse>(query);
    add<v1::GetReportRequest, v1::GetReportResponse>(query);
    add<v1::ListGroupsRequest, v1::ListGroupsResponse>(query);
    add<v1::GetGroupRequest, v1::GetGroupResponse>(query);
    add<v1::CountOverTimeRequest, v1::CountOverTimeResponse>(query);
    add<v1::TopValuesRequest, v1::TopValuesResponse>(query);
    add<v1::CompareGroupRequest, v1::CompareGroupResponse>(query);
    add<v1::CompleteQueryRequest, v1::CompleteQueryResponse>(query);
    add<v1::GetStatusRequest, v1::GetStatusResponse>(query);
    add<v1::GetFleetRequest, v1::GetFleetResponse>(query);

    const auto change = [this](auto& request, auto& response) {
      return admin_.run(request, response);
    };
    add<v1::SetGroupStateRequest, v1::SetGroupStateResponse>(change);
    add<v1::UpdateGroupRequest, v1::UpdateGroupResponse>(change);
    add<v1::AddNoteRequest, v1::AddNoteResponse>(change);
    add<v1::DeleteNoteRequest, v1::DeleteNoteResponse>(change);
    add<v1::DeleteReportsRequest, v1::DeleteReportsResponse>(change);
    add<v1::GetRulesRequest, v1::GetRulesResponse>(change);
    add<v1::RegroupRequest, v1::RegroupResponse>(change);
    add<v1::UploadSymbolsRequest, v1::UploadSymbolsResponse>(change);
    add<v1::ListSymbolsRequest, v1::ListSymbolsResponse>(change);
    add<v1::DeleteSymbolsRequest, v1::DeleteSymbolsResponse>(change);
  }

  Status handle(const Message& request, Message& response) {
    return by_request_.at(request.GetDescriptor())(request, response);
  }

  void set_listen_address(std::string address) {
    const std::lock_guard lock(mutex_);
    listen_address_ = std::move(address);
  }

 private:
  template <typename Request, typename Response>
  void add(auto handler) {
    by_request_[Request::descriptor()] = [handler](const Message& request, Message& response) {
      return handler(static_cast<const Request&>(request), static_cast<Response&>(response));
    };
  }

  Status ask(const auto& request, auto& response) {
    return reading(store_, [&](Reader& reader) {
      Status answered = answer(reader, request, response);
      if (answered) complete(reader, response);
      return answered;
    });
  }

  // Adds what the query layer does not know.
  void complete(Reader&, Message&) {}
  void complete(Reader& reader, v1::GetReportResponse& response) {
    const v1::Report& report = response.report();
    const auto processor = processors_.of(reader);
    const auto frames = signature_of(report, processor->rules()).frames;
    response.mutable_signature_frames()->Add(frames.begin(), frames.end());
    for (int index = 0; index < report.frames_size(); ++index) {
      if (is_noise(report, report.frames(index), processor->rules()))
        response.add_noise_frames(index);
    }
  }
  void complete(Reader&, v1::GetStatusResponse& response) {
    const std::lock_guard lock(mutex_);
    response.set_listen_address(listen_address_);
  }

  Store& store_;
  Processors processors_;
  Ingest ingest_;
  HeartbeatIngest heartbeats_;
  Admin admin_;
  std::map<const google::protobuf::Descriptor*, std::function<Status(const Message&, Message&)>>
      by_request_;

  std::mutex mutex_;
  std::string listen_address_;
};

Service::Service(Store& store, ServiceOptions options)
    : tokens_(std::move(options.tokens)),
      handlers_(std::make_unique<Handlers>(
          store, IngestOptions{options.notify, options.reports_per_second})) {}

Service::~Service() = default;

Status Service::call(std::string_view token, const Message& request, Message& response) {
  if (Status allowed = tokens_.check(token, method_for(request).scope); !allowed) return allowed;
  return call_trusted(request, response);
}

Status Service::call_trusted(const Message& request, Message& response) {
  return handlers_->handle(request, response);
}

void Service::set_listen_address(std::string address) {
  handlers_->set_listen_address(std::move(address));
}

}  // namespace epitaph
