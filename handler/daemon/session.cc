#include "handler/daemon/session.h"

#include <sys/socket.h>

#include <cstring>

#include "handler/process/log.h"

namespace epitaph {
namespace {

using handoff::Type;
using std::chrono::milliseconds;

// So that one talkative client cannot starve the others.
constexpr int kMessagesAtOnce = 64;
// A dying process has no image for a moment before it has ended.
constexpr int kLooksBeforeExec = 10;
// Of another user's process, the status is known only once its parent has reaped it.
constexpr int kLooksForStatus = 25;
constexpr milliseconds kStatusInterval(20);

int socket_option(int fd, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  getsockopt(fd, SOL_SOCKET, name, &value, &size);
  return value;
}

}  // namespace

Session::Session(const Owner& owner, UniqueFd connection)
    : owner_(owner), connection_(std::move(connection)) {
  messages_ = owner_.loop.while_readable(connection_.get(), [this] { read(); });
}

void Session::read() {
  for (int count = 0; connection_ && count < kMessagesAtOnce; ++count) {
    char buffer[sizeof(handoff::Hello)];
    errno = 0;
    Packet packet = receive_packet(connection_.get(), buffer, false);
    // A client that ends with its lifeline unread leaves this error, ahead of its last messages.
    if (errno == ECONNRESET) continue;
    if (packet.state == Packet::kNotYet) return;
    if (packet.state == Packet::kClosed) return disconnect();
    if (const auto taken = take(packet); !taken) {
      log_line(fmt::format("closed the connection of pid {}: {}",
                           packet.sender ? packet.sender->pid : 0, taken.error().message));
      disconnect();
    }
  }
}

Result<> Session::take(Packet& packet) {
  handoff::Notice notice = {.magic = 0};
  if (packet.bytes.size() >= sizeof notice)
    std::memcpy(&notice, packet.bytes.data(), sizeof notice);
  if (notice.magic != handoff::kMagic || !packet.sender) return failure("it is no Epitaph client");
  if (notice.version != handoff::kVersion) {
    return failure("its libepitaph.so speaks version {} of the protocol, and this handler {}",
                   notice.version, handoff::kVersion);
  }
  if (packet.state == Packet::kTruncated) {
    return failure("a message is too long, or its descriptors could not be received");
  }
  if (notice.type == Type::kHello) return greet(packet);
  if (packet.bytes.size() != sizeof notice) return failure("a malformed message");

  UniqueFd descriptor = packet.descriptors.empty() ? UniqueFd() : std::move(packet.descriptors[0]);
  if (notice.type == Type::kAdopt) {
    if (socket_option(descriptor.get(), SO_TYPE) != SOCK_SEQPACKET ||
        socket_option(descriptor.get(), SO_DOMAIN) != AF_UNIX) {
      return failure("a forked child sent no connection");
    }
    owner_.adopt(std::move(descriptor));
    return {};
  }
  if (!client_ || client_->sender_pid() != packet.sender->pid) return {};
  client_->update_ids(*packet.sender);
  switch (notice.type) {
    case Type::kRequest:
      take_request();
      return {};
    case Type::kErrorFile:
      error_file_ = std::move(descriptor);
      return {};
    case Type::kFarewell:
      conclude(true);
      return {};
    case Type::kRenew:
      client_->withdraw_will();
      owner_.lacks_will();
      return {};
    default:
      return failure("a message of unknown type {}", static_cast<int>(notice.type));
  }
}

Result<> Session::greet(Packet& hello) {
  if (client_) return failure("a second hello");
  auto client = Client::from_hello(hello);
  if (!client) return client.error();
  client_ = std::move(*client);
  process_end_ = owner_.loop.while_readable(client_->pidfd(), [this] { catch_up(); });
  owner_.greeted(*this);
  return {};
}

Result<> Session::make_will(const HandlerSettings& settings, bool bound) {
  if (!client_ || !connection_ || crashed_) return {};
  return client_->make_will(settings, connection_.get(), bound);
}

// The application may have closed the descriptor and be running still.
void Session::disconnect() {
  messages_.reset();
  connection_.reset();
  if (!client_) return owner_.finished(*this);
  // Its lifeline went with the connection, so it could not sign off.
  if (!crashed_ && client_->image_lives()) client_->withdraw_will();
  look_later();
}

void Session::look_later() {
  if (looks_for_status_ > 0) return;
  next_look_ = owner_.loop.after(milliseconds(handoff::kWakePollMs), [this] { look_at_region(); });
}

void Session::look_at_region() {
  if (client_->image_lives()) {
    const handoff::Turn turn = client_->region().turn();
    if (turn == handoff::Turn::kRequested) take_request();
    if (turn == handoff::Turn::kFarewell) conclude(true);
  } else if (!process_end_) {
    return process_ended(std::nullopt);
  } else if (++looks_without_image_ > kLooksBeforeExec) {
    return retire();
  }
  look_later();
}

void Session::take_request() {
  auto request = client_->region().accept();
  if (!request) return;
  crashed_ = crashed_ || !request->snapshot();
  owner_.workers.submit(
      client_, {.request = *request, .hold = !request->snapshot() && owner_.dies_with(*client_)});
}

void Session::conclude(bool farewell) {
  owner_.workers.conclude(*client_, {farewell, std::move(error_file_)});
}

void Session::catch_up() {
  read();
  if (!client_ || !client_->ended()) return;
  process_end_.reset();
  const std::optional<int> status = crashed_ ? std::nullopt : client_->wait_status();
  if (!status && !crashed_ && client_->pid() != 0 && ++looks_for_status_ < kLooksForStatus) {
    next_look_ = owner_.loop.after(kStatusInterval, [this] { catch_up(); });
    return;
  }
  process_ended(status);
}

void Session::reaped(int wait_status) {
  read();
  if (client_) process_ended(wait_status);
}

void Session::process_ended(std::optional<int> wait_status) {
  // A client that gave up waiting for us has left its request behind.
  if (!crashed_) take_request();
  owner_.ended(client_, crashed_ ? 0 : wait_status);
  retire();
}

// The connection is read to its end all the same: a forked child may still use it.
void Session::retire() {
  if (client_) conclude(false);
  process_end_.reset();
  next_look_.reset();
  client_.reset();
  if (!connection_) owner_.finished(*this);
}

}  // namespace epitaph
