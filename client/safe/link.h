// A connection to a handler, and its region. schema/handoff/messages.h has the protocol.
#pragma once

#include "client/safe/descriptors.h"
#include "client/safe/sockets.h"
#include "schema/handoff/messages.h"
#include "schema/handoff/region.h"

namespace epitaph::client {

// One thread at a time opens a link or makes a request. A crash goes ahead after its wait, whether
// or not it got the lock.
class LinkLock {
 public:
  explicit LinkLock(uint32_t wait_ms);
  ~LinkLock();
  explicit operator bool() const { return held_; }
  // In a forked child, where the holder does not exist.
  static void reset();

 private:
  bool held_ = false;
};

enum class LinkState {
  kUp,
  kDown,  // there never was a handler, or it has gone
  kLost,  // the application closed the descriptor; the handler may be watching the wake word
};

// It starts as zeros.
class Link {
 public:
  struct Options {
    handoff::Role role;
    uint32_t wait_ms;
    bool needs_new_handler;  // the one that listens has failed us. A sidecar is tried all the same
    void* place;             // for the region; null for anywhere
  };

  // Makes a new connection and says hello. Returns 0 or an errno value.
  int open(const Options& options);
  // The region stays, where a forked child tells of its own children.
  void disconnect(bool may_close);

  LinkState state() const;
  handoff::Region* region() const { return region_; }
  const Peer& peer() const { return peer_; }
  // Whether the process had a State when it said hello.
  bool has_state() const { return has_state_; }

  // Sends a notice, with `fd` if that is not negative. Returns whether it did.
  bool notify(handoff::Type type, int fd = -1) const;

  // Marks the lifelines that wait in the connection. Returns whether a handler has ever sent one.
  bool sign_off() const;

  // Returns when the connection is no longer up, or after `ms`.
  void watch(int ms) const;
  void move_from(int fd) { connection_.move_from(fd); }

 private:
  int say_hello(int socket, const Options& options);
  bool map_region(int file, void* place);

  HeldFd connection_;
  handoff::Region* region_ = nullptr;
  Peer peer_;
  bool has_connected_ = false;
  bool has_state_ = false;
};

}  // namespace epitaph::client
