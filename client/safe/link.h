// The connection to the handler. schema/handoff/messages.h has the protocol.
#pragma once

#include <sys/types.h>

#include "schema/handoff/messages.h"

namespace epitaph::client {

// Set by epitaph_start. A null string is unset.
struct Settings {
  const char* run_socket;
  const char* socket;
  const char* handler;
  const char* directory;  // these two as NAME=value
  const char* server;
  const char* service;
  const char* release;
  uint32_t timeout_ms;
};
extern Settings settings;

// One thread at a time changes the connection or makes a request. A crash goes ahead after its
// wait, whether or not it got the lock.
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
LinkState link_state();

enum class Spawn { kNever, kIfNeeded };

// Makes a new connection and says hello. Returns 0 or an errno value. Needs the lock.
int attach(Spawn spawn);
// In a forked child that could not attach.
void detach();

// Sends a notice, with `fd` if that is not negative. Returns a negative number on failure.
int notify(handoff::Type type, int fd = -1);

// Marks the lifelines that wait in the connection. Returns whether a handler has ever sent one.
bool sign_off();
// The same, after which sign_off() makes no system call.
void sign_off_for_good();

// Returns when the connection is no longer up, or after `ms`.
void watch_link(int ms);

// Writes to stderr, unless that would block or raise SIGPIPE.
void say_crash_is_lost();

pid_t handler_pid();  // 0 when it is in another PID namespace
bool under_run();

}  // namespace epitaph::client
