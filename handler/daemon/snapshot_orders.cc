#include "handler/daemon/snapshot_orders.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "epitaph/v1/report.pb.h"
#include "handler/process/packet.h"
#include "handler/worker/labels.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMostNamed = 16;

struct Candidate {
  Client* client;
  std::string service;

  std::string name() const {
    return fmt::format("{} (pid {})", service, client->subject().facts.pid);
  }
  bool is(std::string_view target) const {
    return target == service || target == std::to_string(client->subject().facts.pid) ||
           (client->pid() != 0 && target == std::to_string(client->pid()));
  }
};

std::string service_of(const Client& client, const HandlerSettings& settings) {
  v1::Report report;
  if (client.memory_watch) client.memory_watch->recall(report);
  add_labels(client.subject(), settings, report);
  return report.service();
}

std::string names_of(std::span<const Candidate> candidates) {
  std::vector<std::string> names;
  for (const Candidate& each : candidates.first(std::min(candidates.size(), kMostNamed))) {
    names.push_back(each.name());
  }
  return fmt::format("{}{}", fmt::join(names, ", "), candidates.size() > kMostNamed ? ", ..." : "");
}

Result<std::vector<Candidate>> choose(const std::vector<Candidate>& all, std::string_view target) {
  if (all.empty()) return failure("the handler watches no process of yours");
  std::vector<Candidate> chosen = all;
  if (!target.empty()) std::erase_if(chosen, [&](const auto& each) { return !each.is(target); });
  if (chosen.empty()) {
    return failure("the handler watches no \"{}\" of yours, but {}", target, names_of(all));
  }
  // And not the script that has started it.
  const auto is_native = [](const Candidate& each) { return !each.client->has_vm(); };
  if (!std::ranges::all_of(chosen, is_native)) std::erase_if(chosen, is_native);
  if (chosen.size() > (target.empty() ? 1 : kMostNamed)) {
    return failure("name {} of these: {}",
                   target.empty() ? "the service or the pid of one" : "the pid of one",
                   names_of(chosen));
  }
  return chosen;
}

}  // namespace

void fill_snapshot_order(SnapshotCall call, std::span<Client* const> services,
                         const HandlerSettings& settings, Inquiries& inquiries) {
  const uid_t asker = call.sender.uid;
  std::vector<Candidate> all;
  for (Client* client : services) {
    const bool is_theirs =
        asker == 0 || asker == geteuid() || asker == client->subject().identity.uid;
    const bool is_asking =
        call.order.origin != 0 && client->origin == call.order.origin && !client->has_vm();
    if (is_theirs && !is_asking) all.push_back({client, service_of(*client, settings)});
  }
  const auto connection = std::make_shared<UniqueFd>(std::move(call.connection));
  const auto chosen =
      choose(all, {call.order.target, strnlen(call.order.target, sizeof call.order.target)});
  if (!chosen) {
    send_packet(connection->get(), '-' + chosen.error().message);
    return;
  }
  for (const Candidate& each : *chosen) {
    inquiries.start(*each.client, {Inquiry::Purpose::kSnapshot},
                    [connection, name = each.name()](const Outcome& outcome) {
                      send_packet(connection->get(),
                                  outcome.is_filed
                                      ? fmt::format("+{}: report {}", name, outcome.id)
                                      : fmt::format("-{}: it has ended, or its report could not be "
                                                    "written; see the handler's log",
                                                    name));
                    });
  }
}

}  // namespace epitaph
