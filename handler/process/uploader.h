// Starts epitaph-upload, which reads its settings from this process's environment.
#pragma once

#include <sys/types.h>

#include <cstdint>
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

// Where the uploader says why a heartbeat did not arrive.
enum class HeartbeatLog : uint8_t { kStderr, kFile, kNowhere };
// Adds the state of the spool to a serialized HeartbeatRequest, and makes one attempt to send it.
// The caller reaps it. Its status is zero if there is no need to say the same again.
Result<pid_t> start_heartbeat(std::string_view bytes, HeartbeatLog log);

// These two wait for one attempt, and return whether everything arrived. The uploader says on
// stderr why not.
bool upload_spool();
bool upload_report_file(std::string_view bytes);

}  // namespace epitaph
