// For each line of input, prints the nanoseconds that one child takes from its start to its end.
// The line says how it is started: f for a fork that exits, e for a fork and an exec of /bin/true.
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kChildren = 20 };

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(void) {
  for (char line[8]; fgets(line, sizeof line, stdin);) {
    const long long start = now();
    for (int n = 0; n < kChildren; ++n) {
      const pid_t child = fork();
      if (child == 0 && line[0] == 'e') execl("/bin/true", "true", (char*)NULL);
      if (child == 0) _exit(0);
      waitpid(child, NULL, 0);
    }
    dprintf(STDOUT_FILENO, "%lld\n", (now() - start) / kChildren);
  }
}
