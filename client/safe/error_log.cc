#include "client/safe/error_log.h"

#include <unistd.h>

#include "client/safe/service.h"
#include "client/safe/system.h"
#include "client/safe/text.h"

namespace epitaph::client {
namespace {

bool is_sent;
int copy;  // 0 for none

void send(int fd) {
  is_sent = true;
  service_link.notify(handoff::Type::kErrorFile, fd);
}

}  // namespace

void follow_error_log(int fd, const char* text, size_t size) {
  if (copy > 0 && fd == STDOUT_FILENO) sys(SYS_write, copy, text, size);
  if (is_sent || size == 0 || *text != '#') return;
  // The VM tries several places; the one that it writes to is the one that opened.
  if (fd > STDERR_FILENO) return send(fd);
  // None opens on a read-only root. Nor, up to JDK 11, does a file that an earlier process with
  // this pid has left, and in a container the pid repeats. The log then goes to stdout.
  if (after(text, "# Can not save log file", size) == nullptr) return;
  constexpr int kCloseOnExec = 1;
  copy = static_cast<int>(sys(SYS_memfd_create, "hs_err", kCloseOnExec));
  if (copy > 0) send(copy);
}

}  // namespace epitaph::client
