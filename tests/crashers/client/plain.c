// Small enough for any libc and any sanitizer. With an argument, it overflows a thread's stack.
#include <signal.h>
#include <sys/wait.h>

#include "victim.h"

static void note(int number) { (void)number; }

static void* work(void* overflows) {
  if (overflows) recurse(0);
  return NULL;
}

int main(int count, char** words) {
  signal(SIGBUS, note);
  raise(SIGBUS);
  pthread_join(start_thread(work, count > 1 ? words : NULL), NULL);
  if (fork() == 0) _exit(0);
  wait(NULL);
  puts("healthy");
  return 0;
}
