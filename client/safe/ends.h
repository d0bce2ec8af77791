// The ways in which a process ends itself. Inside the handler of a fault, each is that crash.
#pragma once

#include <stdint.h>
#include <sys/types.h>

namespace epitaph::client {

// These make no system call in a healthy process with a seccomp filter.
void before_exit();
// When the status is known.
void before_exit(int status);
// When that is all that will be known.
void before_sudden_exit(int status);
void before_alarm();
void before_raise(int signal);
void before_kill(pid_t target, int signal);

// Gives the next program the signals as the application has set them. It is still in scope only if
// the exec fails.
class Exec {
 public:
  // `program` may be null.
  Exec(const char* program, char* const* environment);
  ~Exec();

 private:
  uint64_t ignored_;
  bool revealed_;
};

}  // namespace epitaph::client
