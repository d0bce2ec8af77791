#pragma once

namespace epitaph {

// Whether threads that wake up on the calling thread's core go before it. The kernel may wake a
// dying client's threads there, and then its parent, and leave them waiting while another core is
// idle. The caller's share of a busy core stays the same. Does nothing before Linux 6.12.
void set_giving_way(bool on);

}  // namespace epitaph
