// Does what its arguments say, one step after another, and then exits with 0. It stops at "--".
#define _GNU_SOURCE
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))

static pthread_barrier_t started;
static volatile int* volatile null;

static int number(const char* text) { return (int)strtol(text, NULL, 10); }

KEEP static void* parked_here(void* unused) {
  pthread_barrier_wait(&started);
  for (;;) pause();
  return unused;
}

// The child shares nothing, and lasts as long as its parent.
static int outlast(void* unused) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Not stdio, whose lock another thread may have held at the clone.
  if (write(STDOUT_FILENO, "blocked\n", 8) == 8) pause();
  return unused != NULL;
}

// The parent of a vfork waits uninterruptibly, so a capture waits for it to stop.
static void* unstoppable(void* unused) {
  static char stack[1 << 16];
  clone(outlast, stack + sizeof stack, CLONE_VFORK, NULL);
  return unused;
}

static void start_threads(int count) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 17);
  pthread_barrier_init(&started, NULL, count + 1);
  pthread_t thread;
  for (int n = 0; n < count; ++n) {
    if (pthread_create(&thread, &small, parked_here, NULL) != 0) exit(99);
  }
  pthread_barrier_wait(&started);
}

KEEP static int crash_here(void) { return *null + 1; }

KEEP static void check_twice(int which) {
  assert(which != 1);
  assert(which != 2);
}

static void fill(size_t megabytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
  if (mmap(NULL, megabytes << 20, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) exit(99);
}

static void confine(struct sock_filter* code, size_t bytes) {
  const struct sock_fprog filter = {bytes / sizeof *code, code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) exit(99);
}

static void die_of_sockets(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_recvmsg, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmsg, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  confine(code, sizeof code);
}

static void forbid(unsigned call, unsigned other) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, other, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
  };
  confine(code, sizeof code);
}

static void* client_function(const char* name) {
#ifdef STATIC
  (void)name;
  return NULL;
#else
  return dlsym(RTLD_DEFAULT, name);
#endif
}

static void name_signal(int signal) {
  char line[] = "got 00\n";
  line[4] = (char)('0' + signal / 10);
  line[5] = (char)('0' + signal % 10);
  if (write(STDOUT_FILENO, line, sizeof line - 1) < 0) _exit(99);
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (int at = 1; at < argc && strcmp(argv[at], "--") != 0;) {
    const char* step = argv[at++];
    pthread_t thread;
    if (!strcmp(step, "threads")) {
      start_threads(number(argv[at++]));
    } else if (!strcmp(step, "unstoppable")) {
      pthread_create(&thread, NULL, unstoppable, NULL);
    } else if (!strcmp(step, "annotate")) {
      ((void (*)(const char*, const char*))client_function("epitaph_annotate"))(argv[at],
                                                                                argv[at + 1]);
      at += 2;
    } else if (!strcmp(step, "snapshot")) {
      ((int (*)(const char*))client_function("epitaph_snapshot"))("asked");
    } else if (!strcmp(step, "wait")) {
      printf("ready %d\n", getpid());
      getchar();
    } else if (!strcmp(step, "catch")) {
      signal(number(argv[at++]), name_signal);
    } else if (!strcmp(step, "fill")) {
      fill(number(argv[at++]));
    } else if (!strcmp(step, "exhaust-memory")) {
      setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20});
      while (mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
      }
    } else if (!strcmp(step, "undumpable")) {
      prctl(PR_SET_DUMPABLE, 0);
    } else if (!strcmp(step, "setuid")) {
      if (setuid(number(argv[at++])) != 0) return 99;
    } else if (!strcmp(step, "forbid-ptrace")) {
      forbid(SYS_ptrace, SYS_process_vm_readv);
    } else if (!strcmp(step, "forbid-pidfd")) {
      forbid(SYS_pidfd_open, SYS_pidfd_open);
    } else if (!strcmp(step, "die-of-sockets")) {
      die_of_sockets();
    } else if (!strcmp(step, "exec")) {
      return execvp(argv[at], argv + at);
    } else if (!strcmp(step, "failed-exec")) {
      execv("/absent", argv);
      execlp("absent", "absent", (char*)NULL);
    } else if (!strcmp(step, "fork")) {
      if (fork() != 0) return wait(NULL) < 0;
    } else if (!strcmp(step, "daemonize")) {
      if (daemon(1, 1) != 0) return 99;
    } else if (!strcmp(step, "chroot")) {
      if (chroot(argv[at++]) != 0) return 99;
    } else if (!strcmp(step, "clear-environment")) {
      for (char** entry = environ; *entry; ++entry) memset(*entry, 0, strlen(*entry));
    } else if (!strcmp(step, "close-all")) {
      closefrom(3);
    } else if (!strcmp(step, "raise")) {
      raise(number(argv[at++]));
    } else if (!strcmp(step, "silent-fault")) {
      const long default_action[4] = {0};
      syscall(SYS_rt_sigaction, SIGSEGV, default_action, NULL, 8);
      syscall(SYS_kill, getpid(), SIGSEGV);
    } else if (!strcmp(step, "exit")) {
      return number(argv[at]);
    } else if (!strcmp(step, "assert")) {
      check_twice(number(argv[at++]));
    } else if (!strcmp(step, "crash")) {
      return crash_here() + 1;
    } else {
      return 98;
    }
  }
  return 0;
}
