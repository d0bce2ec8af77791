#pragma once

namespace epitaph {

// Lets a client's death, and so its restart, go before the calling thread's work. The kernel may
// wake the client's threads and then its parent on this core, and leave them waiting there while
// another is idle.
class GivingWay {
 public:
  // Waits for the death, for as long as that of a hundred threads takes. Since Linux 6.12, threads
  // that then wake up on this core go first. The caller's share of a busy core stays the same.
  explicit GivingWay(int pidfd);
  GivingWay(const GivingWay&) = delete;
  ~GivingWay();
};

}  // namespace epitaph
