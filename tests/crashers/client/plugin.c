// Starts a thread as it is loaded, as OpenBLAS does.
#include "victim.h"

static void* overflowing(void* unused) {
  recurse(0);
  return unused;
}

__attribute__((constructor)) static void start(void) { start_thread(overflowing, NULL); }
