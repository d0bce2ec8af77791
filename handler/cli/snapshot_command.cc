#include "handler/cli/snapshot_command.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <cstdio>
#include <optional>

#include "handler/cli/handler_options.h"
#include "handler/daemon/listener.h"
#include "handler/process/log.h"
#include "handler/process/packet.h"
#include "schema/handoff/messages.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// A preStop hook's time is taken from the grace period.
constexpr timeval kPatience = {.tv_sec = 25};

Result<UniqueFd> send_order(std::string_view target) {
  std::string socket = variable("EPITAPH_SOCKET");
  if (socket.empty()) socket = variable(handoff::kRunVariable);
  if (socket.empty()) return failure("name the socket, with --socket PATH or EPITAPH_SOCKET");
  handoff::SnapshotOrder order;
  if (target.size() >= sizeof order.target) {
    return failure("no service has a name of over {} bytes", sizeof order.target - 1);
  }
  target.copy(order.target, target.size());
  // Under `epitaph run`, the origin is the very command that may be meant.
  const std::string origin = variable(handoff::kOriginVariable);
  if (!origin.empty() && variable(handoff::kRunVariable).empty()) {
    order.origin = handoff::hash_of_origin(origin.c_str());
  }
  auto connection = connect_to(socket);
  if (!connection) return connection;
  fcntl(connection->get(), F_SETFL, 0);
  setsockopt(connection->get(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
  if (!send_packet(connection->get(), {reinterpret_cast<const char*>(&order), sizeof order})) {
    return system_failure("cannot write to {}", socket);
  }
  return connection;
}

}  // namespace

int snapshot_command(const std::string& target) {
  const auto connection = send_order(trimmed(target));
  if (!connection) {
    log_line(connection.error().message);
    return 1;
  }
  std::optional<int> status;
  char buffer[4096];
  for (;;) {
    const Packet answer = receive_packet(connection->get(), buffer, true);
    if (answer.state == Packet::kClosed && status) return *status;
    if (answer.bytes.empty()) {
      log_line(answer.state == Packet::kNotYet
                   ? fmt::format("the handler has not answered in {} s", kPatience.tv_sec)
                   : "the handler hung up; it may be of another release, or of another user");
      return 1;
    }
    const bool is_report = answer.bytes.starts_with('+');
    status = is_report ? status.value_or(0) : 1;
    if (is_report) {
      fmt::print("{}\n", for_terminal(answer.bytes.substr(1)));
    } else {
      log_line(answer.bytes.substr(1));
    }
  }
}

}  // namespace epitaph
