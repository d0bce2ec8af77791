// Goes through each piece of the client that is written for one CPU. The test builds it for others.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <epitaph/epitaph.h>

#include "victim.h"

static void describe(epitaph_output* out, void* unused) {
  epitaph_print(out, "%d %s %.1f", -1, "two", 3.0);
  recurse(unused != NULL);
}

NOINLINE static int take_snapshot(void) { return epitaph_snapshot("portable"); }

// qemu-user takes a SIGSEGV that is queued again for a fault of its own.
static void* crashing(void* unused) {
  if (!unused) __builtin_trap();
  return unused;
}

int main(int count, char** words) {
  if (epitaph_start(NULL) != 0 || dlsym(RTLD_NEXT, "epitaph_start") == NULL) return 2;
  if (count > 1) {
    execl("/bin/echo", words[1], "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", (char*)NULL);
  }
  dprintf(STDOUT_FILENO, "%p %p\n", (void*)take_snapshot, (void*)crashing);
  epitaph_mark mark;
  epitaph_callback_add(&mark, "portable", describe, NULL);
  if (take_snapshot() != 0) return 3;
  return pthread_join(start_thread(crashing, NULL), NULL);
}
