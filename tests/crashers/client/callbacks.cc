// Callbacks, good and bad, through the C++ API. A second argument asks for a snapshot, not a crash.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <epitaph/epitaph.hpp>
#include <mutex>

#include "schema/handoff/region.h"
#include "victim.h"

namespace {

using epitaph::CallbackMark;
using epitaph::Output;

bool snapshot;
pthread_barrier_t in_place;
std::mutex held;

void trigger() {
  if (!snapshot) dereference_null();
  printf("snapshot %d\n", epitaph_snapshot("asked"));
}

auto saying(const char* text) {
  return [text](Output& out) { out.write(text); };
}

void* holding(void*) {
  const CallbackMark mark("other thread", saying("no"));
  held.lock();
  pthread_barrier_wait(&in_place);
  for (;;) pause();
}

void start_holder() {
  pthread_barrier_init(&in_place, nullptr, 2);
  start_thread(holding, nullptr);
  pthread_barrier_wait(&in_place);
}

void nested() {
  start_holder();
  const epitaph::ProcessCallback process("process", saying("everywhere"));
  {
    const epitaph::ProcessCallback removed("removed", saying("no"));
  }
  const int color = 7;
  auto describe = [&](Output& out) { out.print("color: %d", color); };
  const CallbackMark outer("outer", describe);
  {
    const CallbackMark left("left", saying("no"));
  }
  const CallbackMark inner("inner", [](Output& out) { out.write("\0\1\xff", 3); });
  trigger();
}

template <typename Misbehave>
void around(Misbehave misbehave) {
  const CallbackMark last("last", saying("after"));
  const CallbackMark bad("bad", [&](Output& out) {
    out.write("so far");
    misbehave(out);
  });
  const CallbackMark first("first", saying("before"));
  trigger();
}

void faults() {
  around([](Output&) { dereference_null(); });
}
void aborts() {
  around([](Output&) { abort(); });
}
void overflows_stack() {
  around([](Output&) { recurse(0); });
}
void overflows_space() {
  around([](Output& out) { out.print("%20000s", ""); });
}

void hangs() {
  around([](Output&) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (;;) pause();
  });
}

void takes_lock() {
  start_holder();
  around([](Output&) { held.lock(); });
}

void faults_past_a_handler() {
  signal(SIGABRT, [](int) { _exit(70); });
  aborts();
}

void kills() {
  around([](Output&) { raise(SIGKILL); });
}

// The first annotation's handle is its slot.
epitaph::handoff::State& region() {
  using epitaph::handoff::State;
  auto* slot = reinterpret_cast<char*>(epitaph_annotation_find("first"));
  return *reinterpret_cast<State*>(slot - offsetof(State, annotations));
}

void scribbles_on_blob() {
  const CallbackMark last("last", [](Output& out) {
    out.write("after");
    memset(&region().blobs[1], 0xa5, sizeof region().blobs[1]);
  });
  const CallbackMark bad("bad", saying("lost"));
  const CallbackMark first("first", saying("before"));
  trigger();
}

void scribbles_on_all() {
  auto* bytes = reinterpret_cast<unsigned char*>(&region());
  unsigned seed = 1;
  for (size_t n = 0; n < sizeof region(); ++n) bytes[n] = rand_r(&seed) >> 8;
  around([](Output&) {});
}

void resizes_region() {
  for (int fd = 3; fd < 128; ++fd) {
    if (fcntl(fd, F_GET_SEALS) > 0) {
      dprintf(STDOUT_FILENO, "resized %d %d\n", ftruncate(fd, 0), ftruncate(fd, 1 << 30));
    }
  }
  around([](Output&) {});
}

}  // namespace

int main(int count, char** words) {
  const Situation situations[] = {SITUATION(nested),
                                  SITUATION(faults),
                                  SITUATION(aborts),
                                  SITUATION(overflows_stack),
                                  SITUATION(overflows_space),
                                  SITUATION(hangs),
                                  SITUATION(takes_lock),
                                  SITUATION(faults_past_a_handler),
                                  SITUATION(kills),
                                  SITUATION(scribbles_on_blob),
                                  SITUATION(scribbles_on_all),
                                  SITUATION(resizes_region),
                                  {}};
  snapshot = count > 2;
  epitaph_start(nullptr);
  return play(situations, words[1]);
}
