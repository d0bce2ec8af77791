#include "handler/worker/hang_check.h"

#include <algorithm>
#include <thread>

#include "handler/capture/steady_locks.h"
#include "handler/process/alarm.h"
#include "handler/process/packet.h"
#include "handler/symbols/modules.h"
#include "handler/worker/look.h"
#include "handler/worker/subject_process.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestCheck = 10s;
constexpr auto kReadingTime = 3s;
// No cycle lasts this long that a thread has only not yet been scheduled to leave.
constexpr auto kBetweenSightings = 500ms;
// It runs again and again, so it searches fewer than a report does.
constexpr size_t kVirtualThreads = 8192;

std::vector<LockCycle> read_cycles(LiveProcess& process, Unwinder& unwinder) {
  std::vector<const Thread*> threads;
  for (const Thread& thread : process.threads()) threads.push_back(&thread);
  const LockLimits limits = {Deadline::after(kReadingTime), kVirtualThreads};
  return find_cycles(read_steady_locks(process, unwinder, threads, limits).waits);
}

void tell(int channel, const HangNews& news) {
  send_packet(channel, {reinterpret_cast<const char*>(&news), sizeof news});
}

}  // namespace

void run_hang_check(int channel, bool locates_vitals) {
  const Subject subject = begin_look(channel);
  end_after(kLongestCheck);
  const auto opened = LiveProcess::open(access_to(subject));
  if (!opened) _exit(0);
  LiveProcess& process = **opened;
  process.list_running_threads();
  if (!is_image_of(process, subject)) _exit(0);
  Modules modules(process);
  Unwinder unwinder(process.cpu(), process.memory(), modules);

  HangNews news;
  if (const auto cycles = read_cycles(process, unwinder); !cycles.empty()) {
    tell(channel, {HangNews::Locks::kCycle});
    std::this_thread::sleep_for(kBetweenSightings);
    process.memory().forget();
    unwinder.target_has_run();
    const auto again = read_cycles(process, unwinder);
    if (std::ranges::find_first_of(cycles, again) != cycles.end()) {
      news.locks = HangNews::Locks::kSameCycleAgain;
    }
  }
  if (const auto vitals = locates_vitals ? unwinder.locate_vitals() : std::nullopt) {
    news.has_vitals = true;
    news.vitals = *vitals;
  }
  tell(channel, news);
  _exit(0);
}

}  // namespace epitaph
