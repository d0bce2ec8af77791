#include "client/safe/reserved.h"

#include "client/safe/free_log.h"

namespace epitaph::client {

#ifdef EPITAPH_SHARED
[[gnu::visibility("protected")]]
#endif
handoff::FreeLog free_log;

Reserved reserved;

}  // namespace epitaph::client
