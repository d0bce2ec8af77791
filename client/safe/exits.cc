#include "client/safe/exits.h"

#include "client/safe/children.h"
#include "client/safe/crash.h"
#include "client/safe/libc.h"
#include "client/safe/service.h"
#include "client/safe/settings.h"
#include "client/safe/state_memory.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

// A JVM that has printed this much has started.
constexpr uint32_t kMostHeardBytes = 256 << 10;

bool is_offered;
bool is_declined;
bool is_reported;
int exit_status;
const handoff::Context* exit_caller;

}  // namespace

void offer_exit_record(bool is_origin) {
  // A worker that connects only to enter a chroot or a sandbox leaves its status to its parent.
  is_offered = is_origin || vm_present() || mapped_state != nullptr;
  if (is_declined || !settings.records_exits) decline_exit_record();
}

void decline_exit_record() {
  is_declined = true;
  if (handoff::Region* region = service_link.region()) store(region->exit.is_declined, 1U);
}

bool is_bad_exit(int status) {
  return (status & 0xff) != 0 && is_offered && !is_declined && is_service() &&
         service_link.region() != nullptr;
}

void note_exit(int status, const handoff::Context* caller) {
  if (!is_bad_exit(status) || !compare_and_swap(exit_status, 0, status & 0xff)) return;
  store(exit_caller, caller);
  store(service_link.region()->exit.code, (status & 0xff) + 1);
}

void report_exit() {
  const int status = load(exit_status);
  if (!is_bad_exit(status) || sandboxed || !compare_and_swap(is_reported, false, true)) return;
  // Only once it has ended does the handler know whether the child's death has a record.
  if (!vm_present() && has_just_lost_child()) return;
  const handoff::Context unknown{};
  const handoff::Context* caller = load(exit_caller);
  report_and_go_on({.cause = handoff::Cause::kExit,
                    .context = caller != nullptr ? caller : &unknown,
                    .exit_status = status},
                   settings.timeout_ms);
}

void hear_start(const char* text, size_t size) {
  handoff::Region* region = service_link.region();
  if (region == nullptr || load(region->exit.printed_size) > kMostHeardBytes) return;
  auto& ring = region->exit.printed;
  const auto start = __atomic_fetch_add(&region->exit.printed_size, at_most(size, kMostHeardBytes),
                                        __ATOMIC_RELAXED);
  if (size > sizeof ring) return;
  for (size_t n = 0; n < size; ++n) ring[(start + n) % sizeof ring] = text[n];
}

extern "C" void epitaph_exit_from(int status, void*, void*, const handoff::Context& caller) {
  note_exit(status, &caller);
  next<void(int)>(Hook::exit)(status);
}

extern "C" void epitaph_exit_now_from(int status, void*, void*, const handoff::Context& caller) {
  note_exit(status, &caller);
  report_exit();
  next<void(int)>(Hook::_exit)(status);
}

}  // namespace epitaph::client
