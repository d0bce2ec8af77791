#include "server/http/json_api.h"

#include <google/protobuf/util/json_util.h>

#include <map>
#include <memory>

#include "epitaph/v1/query.pb.h"
#include "handler/spool/report_file.h"
#include "schema/render/json_writer.h"
#include "schema/render/names.h"
#include "schema/render/render.h"
#include "schema/text/text.h"

namespace epitaph::http {
namespace {

namespace protobuf = google::protobuf;

constexpr size_t kMaxDownloadBytes = size_t{64} << 20;
constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

// Protobuf reads numbers, flags and enums from JSON strings too.
std::string parameters_as_json(const Pairs& parameters, const protobuf::Descriptor& type) {
  std::map<std::string, std::vector<std::string_view>> values;
  for (const auto& [name, value] : parameters) values[name].push_back(value);
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    for (const auto& each : values) {
      const auto* field = type.FindFieldByName(each.first);
      json.key(each.first);
      if (!field || !field->is_repeated()) {
        json.text(each.second.back());
        continue;
      }
      json.array([&] {
        for (const std::string_view value : each.second) json.text(value);
      });
    }
  });
  return out;
}

Status read_message(const Request& request, protobuf::Message& message) {
  if (!request.body.empty() && !request.parameters.empty()) {
    return Status::invalid("give the fields in the URL or in the body, not in both");
  }
  protobuf::util::JsonParseOptions options;
  options.case_insensitive_enum_parsing = true;
  const auto status = protobuf::util::JsonStringToMessage(
      request.body.empty() ? parameters_as_json(request.parameters, *message.GetDescriptor())
                           : request.body,
      &message, options);
  if (status.ok()) return {};
  return Status::invalid(fmt::format("not a valid {}: {}", message.GetDescriptor()->name(),
                                     shortened(status.message().as_string(), 300)));
}

Response call_method(Api& api, std::string_view token, const Method& method,
                     const Request& request) {
  const std::unique_ptr<protobuf::Message> in(method.request->New());
  const std::unique_ptr<protobuf::Message> out(method.response->New());
  Status status = read_message(request, *in);
  if (status) status = api.call(token, *in, *out);
  if (!status) return error_response(status);

  protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  // A count of zero is worth stating, but most of a report's many fields are unset.
  options.always_print_primitive_fields = method.name != "GetReport";
  Response response;
  const auto printed = protobuf::util::MessageToJsonString(*out, &response.body, options);
  if (!printed.ok()) return error_response(500, printed.ToString());
  response.body += '\n';
  return response;
}

// CountOverTime as rows, which is what Grafana's JSON data sources draw.
Response series(Api& api, std::string_view token, const Request& request) {
  v1::CountOverTimeRequest in;
  v1::CountOverTimeResponse out;
  Status status = read_message(request, in);
  if (status) status = api.call(token, in, out);
  if (!status) return error_response(status);
  Response response;
  JsonWriter json(response.body);
  json.array([&] {
    for (int i = 0; i < out.counts_size(); ++i) {
      json.object([&] {
        json.key("time").text(rfc3339(out.buckets().start_us() + i * out.buckets().width_us()));
        json.key("count").number(out.counts(i));
      });
    }
  });
  response.body += '\n';
  return response;
}

Response rendered(const v1::GetReportResponse& found, bool as_json) {
  Triage triage{found.group().id(),
                found.group().title(),
                {found.group().signature().begin(), found.group().signature().end()}};
  if (found.has_cause()) {
    const v1::LikelyCause& cause = found.cause();
    triage.cause = {cause.name(),
                    cause.summary(),
                    {cause.evidence().begin(), cause.evidence().end()},
                    cause.next_step()};
  }
  Response response;
  if (!as_json) response.type = kPlainText;
  const Sink sink = [&](std::string_view piece) {
    return response.body.append(piece).size() <= kMaxDownloadBytes;
  };
  const Result<> written =
      as_json ? write_json(found.report(), triage, sink)
              : write_text(found.report(), triage, {.all_threads = true, .for_vendor = true}, sink);
  if (written) return response;
  if (response.body.size() <= kMaxDownloadBytes)
    return error_response(500, written.error().message);
  return error_response(422,
                        "the report takes over 64 MiB in this form: use GetReport or crashctl");
}

// ID.report, ID.json, ID.txt or ID/attachments/NAME.
Response report_file(Api& api, std::string_view token, std::string_view name) {
  constexpr std::string_view kAttachments = "/attachments/";
  v1::GetReportRequest in;
  in.set_id(valid_utf8(name.substr(0, name.find_first_of("./"))));
  const std::string_view form = name.substr(std::min(name.find_first_of("./"), name.size()));
  if (in.id().empty() ||
      (form != ".report" && form != ".json" && form != ".txt" && !form.starts_with(kAttachments))) {
    return error_response(404, "ask for reports/ID.report, ID.json, ID.txt or ID/attachments/NAME");
  }
  v1::GetReportResponse found;
  if (const Status status = api.call(token, in, found); !status) return error_response(status);
  if (form == ".report")
    return {.type = "application/octet-stream", .body = encode_report_file(found.report())};
  if (!form.starts_with(kAttachments)) return rendered(found, form == ".json");
  for (const v1::Attachment& attachment : found.report().attachments()) {
    if (attachment.name() == form.substr(kAttachments.size()))
      return {.type = kPlainText, .body = attachment.data()};
  }
  return error_response(404, "the report has no attachment of that name");
}

}  // namespace

Response answer_api(Api& api, std::string_view token, std::string_view route,
                    const Request& request) {
  constexpr std::string_view kReports = "reports/";
  if (route == "series") return series(api, token, request);
  if (route.starts_with(kReports)) return report_file(api, token, route.substr(kReports.size()));
  const Method* method = find_method(route);
  if (!method || method->scope == Scope::kIngest) {
    return error_response(404, fmt::format("there is no method \"{}\"", shortened(route, 100)));
  }
  if (method->scope != Scope::kRead && request.method != "POST") {
    Response response = error_response(405, fmt::format("{} needs POST", method->name));
    response.headers.emplace_back("Allow", "POST");
    return response;
  }
  return call_method(api, token, *method, request);
}

}  // namespace epitaph::http
