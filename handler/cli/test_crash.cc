#include "handler/cli/test_crash.h"

#include <sys/resource.h>
#include <unistd.h>

#include <latch>
#include <thread>

namespace epitaph {

void test_crash() {
  const rlimit no_core = {};
  setrlimit(RLIMIT_CORE, &no_core);
  std::latch started(1);
  std::thread([&] {
    started.count_down();
    for (;;) pause();
  }).detach();
  started.wait();
  // Hidden from the compiler, which would put a trap in its place.
  volatile int* volatile null = nullptr;
  _exit(*null);
}

}  // namespace epitaph
