#include "handler/process/packet.h"

#include <cerrno>
#include <csignal>
#include <cstring>

namespace epitaph {
namespace {

constexpr size_t kMaxDescriptors = 16;

struct alignas(cmsghdr) Control {
  char bytes[CMSG_SPACE(kMaxDescriptors * sizeof(int)) + CMSG_SPACE(sizeof(ucred))];
};

}  // namespace

void Packet::attribute_to(pid_t process) {
  if (sender && sender->pid != process && tgkill(process, sender->pid, 0) == 0)
    sender->pid = process;
}

Packet receive_packet(int socket, std::span<char> buffer, bool wait) {
  Control control;
  iovec data = {buffer.data(), buffer.size()};
  msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t size =
      TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC | (wait ? 0 : MSG_DONTWAIT)));
  if (size < 0) return {errno == EAGAIN ? Packet::kNotYet : Packet::kClosed};

  Packet packet = {Packet::kWhole, std::string_view(buffer.data(), size)};
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET) continue;
    if (part->cmsg_type == SCM_CREDENTIALS) {
      std::memcpy(&packet.sender.emplace(), CMSG_DATA(part), sizeof(ucred));
    } else if (part->cmsg_type == SCM_RIGHTS) {
      for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
        int fd = -1;
        std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
        packet.descriptors.emplace_back(fd);
      }
    }
  }
  if ((message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0) packet.state = Packet::kTruncated;
  if (size == 0) packet.state = Packet::kClosed;
  return packet;
}

bool send_packet(int socket, std::string_view bytes, std::span<const int> descriptors) {
  Control control = {};
  iovec data = {const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  if (descriptors.size() > kMaxDescriptors) return false;
  if (!descriptors.empty()) {
    message.msg_control = &control;
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* part = CMSG_FIRSTHDR(&message);
    part->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(part), descriptors.data(), descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT)) >= 0;
}

}  // namespace epitaph
