#include "client/safe/service.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "client/safe/actions.h"
#include "client/safe/crash.h"
#include "client/safe/exits.h"
#include "client/safe/interrupt.h"
#include "client/safe/reserved.h"
#include "client/safe/settings.h"
#include "client/safe/state_memory.h"
#include "client/safe/text.h"
#include "client/safe/thread_state.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

constexpr uint32_t kLockWaitMs = 60'000;
// For a handler that has stopped reading.
constexpr uint32_t kStartWaitMs = 20;

bool service;
bool sees_every_end;
int last_error;

// PIDFD_INFO_EXIT came with Linux 6.15.
bool kernel_keeps_wait_statuses() {
  utsname system{};
  sys(SYS_uname, &system);
  const char* text = system.release;
  const uint64_t major = take_number(text, UINT16_MAX);
  if (*text == '.') ++text;
  return major * 1000 + take_number(text, 999) >= 6015;
}

// Whether it is in our PID namespace, and not in one below, from where it cannot see us.
bool is_in_our_namespace(pid_t pid) {
  char text[2048];
  Writer(text).add("/proc/").add_number(pid).add("/status");
  const ScopedFd file(open_at(AT_FDCWD, text, O_RDONLY));
  const long size = sys(SYS_read, file.get(), text, sizeof text - 1);
  text[size > 0 ? size : 0] = '\0';
  for (const char* at = text; *at != '\0'; ++at) {
    if (const char* pids = after(at, "\nNSpid:\t")) {
      take_number(pids, 0);
      return *pids == '\n';
    }
  }
  return pid != 0;
}

bool handler_learns_wait_status() {
  const Peer& peer = service_link.peer();
  if (peer.is_run && is_origin()) return true;
  return kernel_keeps_wait_statuses() &&
         (peer.is_run || settings.socket == nullptr || is_in_our_namespace(peer.pid));
}

void connect_if_worker() {
  if (!service && service_link.region() != nullptr) become_service();
}

void describe_service() {
  store(service_link.region()->has_vm, vm_present());
  offer_exit_record(is_origin());
}

void explain(int error) {
  if (error == EFBIG) {
    say("crashes are not recorded: ulimit -f allows too little for the handler");
  } else if (settings.socket == nullptr) {
    say("crashes are not recorded: cannot start ",
        settings.handler != nullptr ? settings.handler : "epitaph (set EPITAPH_HANDLER)", ": ",
        strerror(error));
  } else if (error == kUntrusted) {
    say("crashes are not recorded: another user listens on ", settings.socket,
        ", where anyone could; if that is the sidecar, put its uid in EPITAPH_SOCKET_UID");
  } else {
    say("crashes are not recorded: cannot yet reach ", settings.socket, ": ", strerror(error));
  }
}

}  // namespace

bool started;
bool sandboxed;
bool has_filter;
constinit Link service_link;

bool is_bare_child() {
  return this_thread.cloned_from != 0 && this_thread.cloned_from != current_pid();
}

bool is_service() { return service && !is_bare_child(); }

int become_service(bool relabelled) {
  if (is_bare_child()) return ENOTCONN;
  const LinkLock lock(kLockWaitMs);
  if (!lock) return EBUSY;
  if (!service) {
    service = true;
    catch_interrupts();
    set_hearing_stop_signals(true);
  }
  const bool has_news = relabelled || (mapped_state != nullptr && !service_link.has_state());
  if (!has_news && service_link.state() == LinkState::kUp) {
    describe_service();
    return 0;
  }
  int error = open_service_link(kStartWaitMs);
  // The kernel spares init any signal that it does not catch, and a JVM turns it into an exit.
  if (error == 0 && sees_every_end && !vm_present()) {
    set_catching_stop_signals(current_pid() != 1 && !handler_learns_wait_status());
  }
  // The handler still watches the wake word.
  if (service_link.state() == LinkState::kLost) error = 0;
  if (error != 0 && error != last_error) explain(error);
  last_error = error;
  return error;
}

int open_service_link(uint32_t wait_ms, bool needs_new_handler) {
  const auto role = is_origin() ? handoff::Role::kOrigin : handoff::Role::kService;
  const int error =
      service_link.open({role, wait_ms, needs_new_handler, reserved.place_for_region()});
  if (error != 0) return error;
  describe_service();
  if (sees_every_end) run_on();
  return 0;
}

void set_sees_every_end(bool sees) {
  if (sees == sees_every_end) return;
  sees_every_end = sees;
  run_on();
}

void mark_end(handoff::Ending ending) {
  if (!is_service() || service_link.region() == nullptr) return;
  store(service_link.region()->ending, ending);
  // A crash that no handler heard is left for the next one to find.
  if (!sandboxed && !crash_reported()) service_link.sign_off();
}

void run_on() {
  if (!is_service() || service_link.region() == nullptr) return;
  store(service_link.region()->ending,
        sees_every_end ? handoff::Ending::kRunning : handoff::Ending::kUnmarked);
  if (!sandboxed && service_link.sign_off()) service_link.notify(handoff::Type::kRenew);
}

void before_chroot() {
  if (sandboxed || has_inherited_filter()) return;
  connect_if_worker();
  open_relay();
}

void before_sandbox() {
  if (sandboxed || is_bare_child()) return;
  connect_if_worker();
  if (service && service_link.region() != nullptr) {
    store(service_link.region()->refuses_lifelines, 1U);
    service_link.sign_off();
  }
  this_thread.cloned_from = 0;
  sandboxed = true;
}

void before_bare_fork() { this_thread.cloned_from = current_pid(); }

// A helper's child writes nothing but the thread's own state, since each page would be copied.
void start_child() {
  this_thread.cloned_from = 0;
  this_thread.undecided = nullptr;
  LinkLock::reset();
  const pid_t parent_tid = this_thread.tid;
  this_thread.tid = 0;
  take_state_in_child(parent_tid);
  if (!service) return;
  service = false;
  set_hearing_stop_signals(false);
  service_link.disconnect(!sandboxed);
  if (!sandboxed) set_catching_stop_signals(false);
}

}  // namespace epitaph::client
