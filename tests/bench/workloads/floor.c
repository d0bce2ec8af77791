// The least that any capture must do: list the threads, stop them, and read registers and stacks.
//   bench_floor kill PID    waits for a byte of input, captures, and kills the process
//   bench_floor pause PID   captures, lets go, and prints the nanoseconds that this took
#define _GNU_SOURCE
#include <dirent.h>
#include <elf.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { kSpWord = 19 };
#elif defined(__aarch64__)
enum { kSpWord = 31 };
#else
enum { kSpWord = 1 };
#endif
enum { kMaxThreads = 65536, kStackBytes = 8192 };

static pid_t tids[kMaxThreads];
static int thread_count;

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void capture(pid_t pid) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task", pid);
  DIR* tasks = opendir(path);
  if (!tasks) exit(1);
  for (struct dirent* entry; thread_count < kMaxThreads && (entry = readdir(tasks));) {
    const pid_t tid = atoi(entry->d_name);
    if (tid <= 0 || ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0) continue;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    tids[thread_count++] = tid;
  }
  closedir(tasks);
  for (int index = 0; index < thread_count; ++index) {
    static char stack[kStackBytes];
    uint64_t words[48] = {0};
    waitpid(tids[index], NULL, __WALL);
    ptrace(PTRACE_GETREGSET, tids[index], NT_PRSTATUS, &(struct iovec){words, sizeof words});
    process_vm_readv(pid, &(struct iovec){stack, sizeof stack}, 1,
                     &(struct iovec){(void*)words[kSpWord], sizeof stack}, 1, 0);
  }
}

int main(int count, char** words) {
  if (count != 3) return 2;
  const pid_t pid = atoi(words[2]);
  if (strcmp(words[1], "kill") == 0) {
    if (getchar() == EOF) return 1;
    capture(pid);
    kill(pid, SIGKILL);
    while (thread_count > 0) waitpid(tids[--thread_count], NULL, __WALL);
    return 0;
  }
  const long long start = now();
  capture(pid);
  for (int index = 0; index < thread_count; ++index) ptrace(PTRACE_DETACH, tids[index], NULL, NULL);
  printf("%lld\n", now() - start);
  return thread_count == 0;
}
