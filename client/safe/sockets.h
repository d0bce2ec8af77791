// The ways to a handler, as schema/handoff/messages.h lists them, and packets. What returns a
// descriptor or a size returns minus an errno value when it fails.
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

namespace epitaph::client {

struct Peer {
  pid_t pid = 0;  // 0 when it is in another PID namespace
  bool is_run = false;
};

// Returns a connection to a handler that is running. It waits that long for one with a full queue.
inline constexpr int kUntrusted = EKEYREJECTED;
int connect_to_handler(uint32_t wait_ms, Peer& peer);

// Returns a connection to a new handler. With `listens`, others can connect to that too.
int connect_to_new_handler(bool listens, Peer& peer);

// Before a chroot, which hides a sidecar's path. The process and its forks then keep one
// connection, over which each can pass a new one.
void open_relay();

// Whether the packets of this socket name their senders.
void pass_credentials(int socket, bool passes = true);

// These never wait.
int send_packet(int socket, const void* bytes, size_t size, const int* fds = nullptr,
                size_t count = 0);
// Takes one byte, and returns the descriptor that came with it.
int receive_descriptor(int socket);

}  // namespace epitaph::client
