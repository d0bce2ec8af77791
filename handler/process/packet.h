// Messages with descriptors, over an AF_UNIX socket of type SOCK_SEQPACKET.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "schema/base/unique_fd.h"

namespace epitaph {

struct Packet {
  enum State : uint8_t {
    kWhole,
    kTruncated,  // in its bytes or its descriptors
    kNotYet,
    kClosed,
  };

  State state = kClosed;
  std::string_view bytes;  // in the caller's buffer
  std::vector<UniqueFd> descriptors;
  std::optional<ucred> sender;  // as the kernel names it, if the socket has SO_PASSCRED

  // gVisor names the thread that sent a packet. This names `process`, if it is one of its threads.
  void attribute_to(pid_t process);
};

Packet receive_packet(int socket, std::span<char> buffer, bool wait);

// Never waits.
bool send_packet(int socket, std::string_view bytes, std::span<const int> descriptors = {});

}  // namespace epitaph
