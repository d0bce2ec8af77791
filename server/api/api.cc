#include "server/api/api.h"

#include <algorithm>
#include <vector>

#include "epitaph/v1/admin.pb.h"
#include "epitaph/v1/ingest.pb.h"

namespace epitaph {
namespace {

// Adds the methods of the service that is declared in the same file as `Neighbour`.
template <typename Neighbour>
void add_service(Scope scope, std::vector<Method>& list) {
  auto* factory = google::protobuf::MessageFactory::generated_factory();
  const auto* service = Neighbour::descriptor()->file()->service(0);
  for (int i = 0; i < service->method_count(); ++i) {
    const auto* method = service->method(i);
    const bool for_builds = method->name() == "UploadSymbols" || method->name() == "ListSymbols";
    list.push_back({method->name(), "/" + service->full_name() + "/" + method->name(),
                    for_builds ? Scope::kSymbols : scope,
                    factory->GetPrototype(method->input_type()),
                    factory->GetPrototype(method->output_type())});
  }
}

}  // namespace

std::span<const Method> methods() {
  static const std::vector<Method> all = [] {
    std::vector<Method> list;
    add_service<v1::UploadRequest>(Scope::kIngest, list);
    add_service<v1::GetReportRequest>(Scope::kRead, list);
    add_service<v1::RegroupRequest>(Scope::kAdmin, list);
    return list;
  }();
  return all;
}

const Method* find_method(std::string_view name) {
  const auto found = std::ranges::find(methods(), name, &Method::name);
  return found == methods().end() ? nullptr : &*found;
}

const Method& method_for(const google::protobuf::Message& request) {
  return *std::ranges::find(methods(), request.GetDescriptor(),
                            [](const Method& method) { return method.request->GetDescriptor(); });
}

}  // namespace epitaph
