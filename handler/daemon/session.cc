#include "handler/daemon/session.h"

#include <sys/socket.h>

#include <cstring>
#include <utility>

#include "handler/daemon/process_table.h"
#include "handler/process/log.h"

namespace epitaph {
namespace {

using handoff::Type;
using std::chrono::milliseconds;
using Event = ClientLife::Event;
using Stage = ClientLife::Stage;

// So that one talkative client cannot starve the others.
constexpr int kMessagesAtOnce = 64;
// After this, a client's messages are taken without its facts.
constexpr milliseconds kGreetingTime(2000);
// An exec shows in the first looks. Later, only one that no hook saw is left to find.
constexpr int kFirstLooks = 3;
constexpr int kLooksBetweenImages = 50;
// Of another user's process, the status is known only once its parent has reaped it.
constexpr int kLooksForStatus = 25;
constexpr milliseconds kStatusInterval(20);
constexpr milliseconds kOomErrorEchoTime(10'000);

int socket_option(int fd, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  getsockopt(fd, SOL_SOCKET, name, &value, &size);
  return value;
}

bool has_oom_command(const ProcessFacts& facts) {
  return (facts.arguments + facts.environment).find("-XX:OnOutOfMemoryError=") != std::string::npos;
}

}  // namespace

Session::Session(const Owner& owner, UniqueFd connection)
    : owner_(owner), connection_(std::move(connection)) {
  messages_ = owner_.loop.while_readable(connection_.get(), [this] { read(); });
  timer_ = owner_.loop.after(milliseconds(handoff::kHelloMs), [this] {
    read();
    if (life_.is(Stage::kConnected)) retire();
  });
}

void Session::advance(Event event) {
  const bool crashed = life_.is(Stage::kCrashed);
  if (!life_.on(event) || !life_.is(Stage::kDone)) return;
  if (client_) conclude(false);
  if (client_ && client_->hang_watch) client_->hang_watch->stop();
  owner_.done(*this, crashed);
  for (EventLoop::Wait* wait : {&messages_, &process_end_, &timer_, &reading_}) wait->reset();
  connection_.reset();
  client_.reset();
}

void Session::retire() { advance(Event::kRetired); }

void Session::read() {
  bool was_reset = false;
  for (int count = 0; connection_ && !life_.is(Stage::kGreeting) && count < kMessagesAtOnce;
       ++count) {
    char buffer[sizeof(handoff::Hello)];
    errno = 0;
    Packet packet = receive_packet(connection_.get(), buffer, false);
    // A client that ends with its lifeline unread leaves this error, ahead of its last messages.
    // Under gVisor it comes after them, and stays.
    if (errno == ECONNRESET && !std::exchange(was_reset, true)) continue;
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
    return failure(
        "its libepitaph.so speaks version {} of the protocol, and this handler {}; its crashes are "
        "not recorded until both come from one release",
        notice.version, handoff::kVersion);
  }
  if (packet.state == Packet::kTruncated) {
    return failure("a message is too long, or its descriptors could not be received");
  }
  if (life_.is(Stage::kConnected)) return take_first(notice.type, packet);
  if (packet.bytes.size() != sizeof notice) return failure("a malformed message");
  if (life_.is(Stage::kRelaying)) return take_relayed(notice.type, packet);
  packet.attribute_to(client_->sender_pid());
  if (client_->sender_pid() != packet.sender->pid) return {};

  client_->update_ids(*packet.sender);
  switch (notice.type) {
    case Type::kRequest:
      take_request();
      return {};
    case Type::kErrorFile:
      if (!packet.descriptors.empty()) error_file_ = std::move(packet.descriptors[0]);
      return {};
    case Type::kFarewell:
      conclude(true);
      return {};
    case Type::kRenew:
      client_->withdraw_pending_death();
      owner_.running(*this);
      return {};
    case Type::kStopping:
      owner_.told_to_stop(*client_);
      return {};
    case Type::kChildren:
      owner_.has_children(*this);
      return {};
    default:
      return failure("a message of unknown type {}", static_cast<int>(notice.type));
  }
}

Result<> Session::take_first(Type type, Packet& packet) {
  if (handoff::Kill kill; type == Type::kKill && packet.bytes.size() == sizeof kill) {
    std::memcpy(&kill, packet.bytes.data(), sizeof kill);
    owner_.announces_kill(kill.target);
    retire();
    return {};
  }
  if (handoff::SnapshotOrder order;
      type == Type::kSnapshotOrder && packet.bytes.size() == sizeof order) {
    std::memcpy(&order, packet.bytes.data(), sizeof order);
    messages_.reset();
    owner_.orders_snapshot({order, packet.sender.value_or(ucred()), std::move(connection_)});
    retire();
    return {};
  }
  if (type == Type::kRelay) {
    advance(Event::kRelay);
    return {};
  }
  if (type != Type::kHello) return failure("it did not say hello");
  auto client = Client::from_hello(packet);
  if (!client) return client.error();
  client_ = std::move(*client);
  advance(Event::kHello);
  messages_.reset();
  timer_ = owner_.loop.after(kGreetingTime, [this] { start_running(); });
  observe_client([this] { start_running(); });
  owner_.greeted(*this);
  return {};
}

Result<> Session::take_relayed(Type type, Packet& packet) {
  if (type != Type::kAdopt || packet.descriptors.empty() ||
      socket_option(packet.descriptors[0].get(), SO_TYPE) != SOCK_SEQPACKET ||
      socket_option(packet.descriptors[0].get(), SO_DOMAIN) != AF_UNIX) {
    return failure("a relay sent no connection");
  }
  owner_.adopt(std::move(packet.descriptors[0]));
  return {};
}

void Session::observe_client(std::function<void()> then) {
  const Subject& subject = client_->subject();
  // A directory that the client sent may be any process's, so read only what its user may.
  const uid_t reader = subject.identity.in_proc ? 0 : subject.identity.uid;
  reading_ =
      owner_.loop.in_background([proc = shared_copy(subject.descriptor(handoff::kProc)),
                                 root = shared_copy(subject.descriptor(handoff::kRoot)),
                                 reader] { return observe(proc->get(), root->get(), reader); },
                                [this, then = std::move(then)](Observation seen) {
                                  reading_.reset();
                                  client_->learn(std::move(seen));
                                  then();
                                });
}

void Session::start_running() {
  if (!life_.on(Event::kFactsRead)) return;
  timer_.reset();
  messages_ = owner_.loop.while_readable(connection_.get(), [this] { read(); });
  process_end_ = owner_.loop.while_readable(client_->pidfd(), [this] { catch_up(); });
  owner_.running(*this);
  catch_up();
}

Result<> Session::make_pending_death(const HandlerSettings& settings, bool bound) {
  if (!life_.is(Stage::kRunning) || client_->role() == handoff::Role::kHelper) return {};
  return client_->make_pending_death(settings, connection_.get(), bound);
}

// The application may have closed the descriptor and be running still.
void Session::disconnect() {
  // If it is dying, its cgroup may be removed the moment that it has ended.
  if (life_.is(Stage::kRunning) && client_->region().ending() <= handoff::Ending::kRunning) {
    client_->memory();
  }
  messages_.reset();
  connection_.reset();
  advance(Event::kDisconnected);
  if (life_.is(Stage::kDetached) || life_.is(Stage::kCrashed)) look_at_region();
}

void Session::look_at_region() {
  timer_ = owner_.loop.after(milliseconds(handoff::kWakePollMs), [this] { look_at_region(); });
  SharedRegion& region = client_->region();
  if (region.ending() == handoff::Ending::kReplaced) return retire();
  if (region.turn() == handoff::Turn::kRequested) take_request();
  if (region.turn() == handoff::Turn::kFarewell) conclude(true);
  if (region.has_announced_children()) owner_.has_children(*this);
  // Most processes have ended by the second look.
  const int look = looks_at_region_++;
  if (look > 0 && (look <= kFirstLooks || look % kLooksBetweenImages == 0 || !process_end_)) {
    look_at_image();
  }
}

void Session::look_at_image() {
  if (reading_) return;
  const Subject& subject = client_->subject();
  reading_ = owner_.loop.in_background(
      [memory = shared_copy(subject.descriptor(handoff::kMemory)),
       proc = shared_copy(subject.descriptor(handoff::kProc))] {
        return image_of(memory->get(), proc->get());
      },
      [this](Image image) {
        reading_.reset();
        take_image(image);
      });
}

void Session::take_image(Image image) {
  if (life_.is(Stage::kEnded)) return;
  const bool can_tell = client_->subject().descriptor(handoff::kMemory) >= 0;
  if ((image == Image::kNone || !can_tell) && !process_end_) return process_ended();
  if (image == Image::kNone) return;
  // Its lifeline went with the connection, so it could not sign off.
  if (life_.is(Stage::kDetached)) client_->withdraw_pending_death();
  if (image == Image::kSame) return;

  const bool follows = client_->role() == handoff::Role::kOrigin && client_->pid() != 0;
  advance(follows ? Event::kExecOfOrigin : Event::kExec);
  if (!life_.is(Stage::kExeced)) return;
  timer_.reset();
  client_->region().mark_exec();
  client_->follow_exec();
  observe_client([] {});
}

void Session::take_request() {
  auto request = client_->region().accept();
  if (!request) return;
  const handoff::Cause cause = request->raw.cause;
  if (cause == handoff::Cause::kSummoned) return owner_.inquiries.answer(*client_, *request);
  if (!owner_.admits(*client_, *request)) return client_->region().release();
  if (!request->runs_on()) {
    advance(Event::kCrashRequest);
    client_->stop_watches();
  } else if (client_->memory_watch) {
    client_->memory_watch->let_go();
  }
  if (cause == handoff::Cause::kGoFault) {
    return owner_.workers.submit(
        client_, {.request = *request},
        [client = client_](Outcome outcome) { client->story = std::move(outcome); });
  }
  if (cause == handoff::Cause::kOomError && request->raw.message.size != 0 &&
      has_oom_command(client_->subject().facts)) {
    client_->oom_error_echoes = Deadline::after(kOomErrorEchoTime);
  }
  const bool hold = cause != handoff::Cause::kSnapshot && owner_.dies_with(*client_);
  owner_.workers.submit(client_, {.request = *request, .hold = hold});
}

void Session::conclude(bool farewell) {
  owner_.workers.conclude(*client_, {farewell, std::move(error_file_)});
}

void Session::catch_up() {
  read();
  if (client_ && !life_.is(Stage::kGreeting) && (wait_status_ || client_->ended())) process_ended();
}

void Session::reaped(int wait_status) {
  wait_status_ = wait_status;
  catch_up();
}

void Session::process_ended() {
  process_end_.reset();
  // A client that gave up waiting for us has left its request behind.
  if (!life_.is(Stage::kEnded)) take_request();
  advance(Event::kProcessEnded);
  if (!life_.is(Stage::kEnded)) return;
  if (!wait_status_) wait_status_ = client_->wait_status();
  if (!wait_status_ && client_->sender_pid() != 0 && ++looks_for_status_ < kLooksForStatus) {
    timer_ = owner_.loop.after(kStatusInterval, [this] { process_ended(); });
    return;
  }
  owner_.ended(*this, wait_status_);
  retire();
}

}  // namespace epitaph
