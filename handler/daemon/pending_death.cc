#include "handler/daemon/pending_death.h"

#include <array>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/facts.h"
#include "handler/daemon/client.h"
#include "handler/daemon/process_table.h"
#include "handler/process/packet.h"
#include "handler/spool/filing.h"
#include "handler/watch/history.h"
#include "handler/worker/labels.h"
#include "schema/fields/missing.h"
#include "schema/redact/redact.h"

namespace epitaph {

Result<std::unique_ptr<PendingDeath>> PendingDeath::begin(const HandlerSettings& settings,
                                                          Subject& subject) {
  const auto spool = Spool::open(settings.directory);
  if (!spool) return spool.error();
  WatchList list(*spool);
  std::string id = new_report_id();
  auto lifeline = list.add(id);
  if (!lifeline) return lifeline.error();
  subject.descriptors[handoff::kLifeline] = std::move(*lifeline);
  return std::unique_ptr<PendingDeath>(new PendingDeath(std::move(list), std::move(id)));
}

PendingDeath::~PendingDeath() {
  if (!left_) list_.remove(id_);
}

bool PendingDeath::send_lifeline(int connection) const {
  // The smallest buffer, so that a client that keeps asking cannot pile up our descriptors.
  const int bytes = 1;
  setsockopt(connection, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
  const UniqueFd theirs = list_.open_lifeline(id_);
  return send_packet(connection, "L", std::array{theirs.get()});
}

Result<> PendingDeath::write(const HandlerSettings& settings, const Client& client, bool certain) {
  certain_ = certain;
  return rewrite(settings, client);
}

Result<> PendingDeath::rewrite(const HandlerSettings& settings, const Client& client) const {
  const Subject& subject = client.subject();
  const MemoryWatch* watch = client.memory_watch.get();
  const bool is_full = watch != nullptr && watch->kill_is_imminent();
  v1::Report report;
  start_report(id_, report);
  report.set_source(v1::Report::LIVE);
  report.set_stop_time_us(client.stop_time_us);
  report.set_kind(is_full                    ? v1::Report::OOM_KILLED
                  : client.stop_time_us != 0 ? v1::Report::KILLED
                                             : v1::Report::VANISHED);
  add_host(report);
  add_process(subject.facts, report);
  v1::Report recollection;
  if (watch != nullptr) watch->recall(recollection);
  add_recollection(recollection, report);
  add_missing(
      report,
      fmt::format("{}annotations and the time of death",
                  report.threads().empty() ? "stacks, " : ""),
      is_full ? "the process ended with its handler just as its cgroup filled up, and a later "
                "handler found it gone"
              : "the process ended with its handler or after it, by a kill or by a signal that it "
                "did not catch, and a later handler found it gone");
  Redactor().redact(report);
  add_labels(subject, settings, report);
  return list_.describe(report, start_tick(subject.descriptor(handoff::kProc)), certain_);
}

}  // namespace epitaph
