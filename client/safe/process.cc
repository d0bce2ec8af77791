#include "client/safe/process.h"

#include "client/safe/crash.h"
#include "client/safe/link.h"
#include "client/safe/region.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

constexpr int kWipeOnFork = 18;

pid_t owner;
// Reads 0 in a child with a copy of our memory, and 1 in one that shares it.
char* fork_witness;
bool marks_promised;

}  // namespace

void claim_process() {
  if (fork_witness == nullptr) {
    fork_witness = map_memory(nullptr, 1, 0);
    sys(SYS_madvise, fork_witness, 1, kWipeOnFork);
  }
  if (fork_witness != nullptr) *fork_witness = 1;
  store(owner, current_pid());
}

bool own_process() {
  return load(owner) == current_pid() && (fork_witness == nullptr || *fork_witness != 0);
}

bool settle_process() {
  if (!own_process() && fork_witness != nullptr && *fork_witness == 0) {
    copy_region_for_child();
    start_child();
  }
  return own_process();
}

void start_child() {
  claim_process();
  LinkLock::reset();
  forget_crash();
  take_region_in_child();
  // A JVM's promise rests on its signal thread, which a child does not have.
  promise_marks(marks_promised && !vm_present());
  if (attach(Spawn::kNever) != 0) detach();
}

void promise_marks(bool promised) {
  marks_promised = promised;
  run_on();
}

void mark_ordinary_end() {
  if (!own_process() || mapped_region == nullptr) return;
  store(mapped_region->ending, handoff::Ending::kOrdinary);
  // A crash that no handler heard is left for the next one to find.
  if (!crash_reported()) sign_off();
}

void run_on() {
  handoff::Region* shared = own_process() ? region() : nullptr;
  if (shared == nullptr) return;
  store(shared->ending, marks_promised ? handoff::Ending::kRunning : handoff::Ending::kUnmarked);
  if (sign_off()) notify(handoff::Type::kRenew);
}

}  // namespace epitaph::client
