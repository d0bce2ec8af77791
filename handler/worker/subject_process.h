#pragma once

#include "handler/live/live_process.h"
#include "handler/worker/job.h"

namespace epitaph {

ProcessAccess access_to(const Subject& subject);

// Only a client's image maps its region. So this fails for a program that it has since started,
// perhaps with more privileges, and for another's /proc directory that it passed off as its own. A
// subject without a region passes if its user may read its memory.
bool is_image_of(LiveProcess& process, const Subject& subject);

}  // namespace epitaph
