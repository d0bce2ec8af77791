// enter ROOT [NAME=VALUE...] PROGRAM [ARGUMENT...]
// Runs a program as a container's runtime would: as PID 1, in that root, as a user without a name.
// With LAST_SYSTEM_CALL=N, the later calls fail as they do on a kernel that lacks them.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kUser = 65532, kFailed = 125 };

#define MUST(call) \
  if ((call) < 0) err(kFailed, #call)

static void forget_calls_after(unsigned last) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
  MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

int main(int count, char** arguments) {
  if (count < 3) return kFailed;
  MUST(unshare(CLONE_NEWNS | CLONE_NEWPID));
  const pid_t pid = fork();
  MUST(pid);
  if (pid > 0) {
    int status = 0;
    MUST(waitpid(pid, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
  MUST(chdir(arguments[1]));
  MUST(mount("proc", "proc", "proc", 0, NULL));
  MUST(mount("/dev/null", "dev/null", NULL, MS_BIND, NULL));
  MUST(chroot("."));
  MUST(chdir("/tmp"));
  clearenv();
  for (arguments += 2; *arguments && strchr(*arguments, '='); ++arguments) putenv(*arguments);
  if (*arguments == NULL) return kFailed;
  const char* last = getenv("LAST_SYSTEM_CALL");
  if (last != NULL) forget_calls_after(strtoul(last, NULL, 10));
  MUST(setgroups(0, NULL));
  MUST(setgid(kUser));
  MUST(setuid(kUser));
  MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
  execvp(*arguments, arguments);
  err(kFailed, "%s", *arguments);
}
