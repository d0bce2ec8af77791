// Prints each thread's id and frame addresses, by libunwind-ptrace's stock accessors with its cache
// on. It is a peer in the benchmarks and an oracle in the tests.
#include <dirent.h>
#include <libunwind-ptrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static int print_thread(unw_addr_space_t space, pid_t tid) {
  if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0 ||
      waitpid(tid, NULL, __WALL) != tid) {
    return 1;
  }
  void* thread = _UPT_create(tid);
  unw_cursor_t cursor;
  if (unw_init_remote(&cursor, space, thread) != 0) return 1;
  printf("%d", tid);
  do {
    unw_word_t pc = 0;
    unw_get_reg(&cursor, UNW_REG_IP, &pc);
    printf(" %lx", (unsigned long)pc);
  } while (unw_step(&cursor) > 0);
  putchar('\n');
  _UPT_destroy(thread);
  return ptrace(PTRACE_DETACH, tid, 0, 0) != 0;
}

int main(int argc, char** argv) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%s/task", argc == 2 ? argv[1] : "");
  DIR* tasks = opendir(path);
  if (!tasks) return 2;
  unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
  unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
  int failed = 0;
  for (struct dirent* entry; (entry = readdir(tasks));) {
    if (entry->d_name[0] != '.') failed |= print_thread(space, (pid_t)atol(entry->d_name));
  }
  closedir(tasks);
  return failed;
}
