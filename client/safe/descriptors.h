// Descriptors. What returns one returns minus an errno value when it fails.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

namespace epitaph::client {

// Closes its descriptor, if that is not negative.
class ScopedFd {
 public:
  explicit ScopedFd(long fd) : fd_(static_cast<int>(fd)) {}
  ScopedFd(const ScopedFd&) = delete;
  ~ScopedFd();

  int get() const { return fd_; }
  int release();

 private:
  int fd_;
};

// One that we keep, and that the application may close or replace at any time.
class HeldFd {
 public:
  // Takes `fd`, and moves it above the numbers that programs count on.
  void hold(int fd);
  // The descriptor if it is still ours, or -1.
  int get() const;
  void close();
  // If it has that number, gives it another.
  void move_from(int fd);

 private:
  int fd_ = 0;  // 0 for none, so that a HeldFd starts as zeros
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

int open_at(int directory, const char* path, int flags);
// All zeros for a path that does not exist.
struct stat status_of(const char* path, int flags = 0);

// Returns the events that came within `wait_ms`. An end of a connection always counts.
int await(int fd, short events, int wait_ms);

// A sealed memfd. It is left empty and unsealed if `ulimit -f` does not allow that size.
int create_memfd(size_t size);
bool has_size(int fd, size_t size);

// For a thread that is dying and has to open some.
void make_room_for_descriptors();

}  // namespace epitaph::client
