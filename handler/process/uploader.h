// Starts epitaph-upload, which reads its settings from this process's environment.
#pragma once

#include <sys/types.h>

#include <string_view>

#include "schema/base/result.h"

namespace epitaph {

// The bound on a single attempt.
inline constexpr unsigned kUploadAttemptSeconds = 5;
// The uploader's exit status when reports are left after an hour.
inline constexpr int kUploaderGaveUp = 75;

// It retries until the spool is empty. A detached one keeps none of our streams, so that it can
// outlive us without holding a pipe open. The caller reaps it.
Result<pid_t> start_uploader(bool detached);

// These two wait for one attempt, and return whether everything arrived. The uploader says on
// stderr why not.
bool upload_spool();
bool upload_report_file(std::string_view bytes);

}  // namespace epitaph
