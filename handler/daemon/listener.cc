#include "handler/daemon/listener.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdlib>
#include <filesystem>

#include "schema/handoff/messages.h"

namespace epitaph {
namespace {

constexpr int kFirstActivatedFd = 3;

// Makes a socket, and calls bind or connect on it.
Result<UniqueFd> socket_at(const std::string& name, decltype(&connect) call, const char* verb) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (name.empty() || name.size() >= sizeof address.sun_path) {
    return failure("cannot {} {}: a socket's path has 1 to {} bytes", verb, name,
                   sizeof address.sun_path - 1);
  }
  name.copy(address.sun_path, name.size());
  if (name[0] == '@') address.sun_path[0] = '\0';
  UniqueFd fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || call(fd.get(), reinterpret_cast<const sockaddr*>(&address),
                  offsetof(sockaddr_un, sun_path) + name.size()) != 0) {
    return system_failure("cannot {} {}", verb, name);
  }
  return fd;
}

bool pass_credentials(int fd) {
  const int on = 1;
  return setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0;
}

Result<> clear_path(const std::string& path) {
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  struct stat status;
  if (lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) return failure("{} exists and is not a socket", path);
  const auto other = connect_to(path);
  if (other) return failure("another handler is listening on {}", path);
  if (other.error().system_code != ECONNREFUSED) return other.error();
  unlink(path.c_str());
  return {};
}

}  // namespace

Result<UniqueFd> listen_on(const std::string& name) {
  if (!name.starts_with('@')) {
    if (auto cleared = clear_path(name); !cleared) return cleared.error();
  }
  const mode_t mask = umask(0111);
  auto listener = socket_at(name, bind, "listen on");
  umask(mask);
  if (listener &&
      (!pass_credentials(listener->get()) || listen(listener->get(), handoff::kBacklog) != 0)) {
    return system_failure("cannot listen on {}", name);
  }
  return listener;
}

Result<UniqueFd> activated_listener() {
  const char* pid = std::getenv("LISTEN_PID");
  if (pid == nullptr || pid != std::to_string(getpid())) return UniqueFd();
  int type = 0;
  socklen_t size = sizeof type;
  getsockopt(kFirstActivatedFd, SOL_SOCKET, SO_TYPE, &type, &size);
  if (type != SOCK_SEQPACKET || !pass_credentials(kFirstActivatedFd)) {
    return failure("the socket from systemd must be a ListenSequentialPacket= path");
  }
  fcntl(kFirstActivatedFd, F_SETFD, FD_CLOEXEC);
  fcntl(kFirstActivatedFd, F_SETFL, O_NONBLOCK);
  return UniqueFd(kFirstActivatedFd);
}

UniqueFd inherited_listener() {
  // Whoever listens last is the peer that clients name in PR_SET_PTRACER.
  return UniqueFd(listen(handoff::kInheritedListener, handoff::kBacklog) == 0
                      ? handoff::kInheritedListener
                      : -1);
}

Result<UniqueFd> connect_to(const std::string& name) {
  return socket_at(name, connect, "connect to");
}

}  // namespace epitaph
