#pragma once

#include "epitaph/v1/ingest.pb.h"
#include "server/api/status.h"
#include "server/ingest/shared_commit.h"
#include "server/store/store.h"

namespace epitaph {

// The Heartbeat call of ingest.proto. Thread-safe.
class HeartbeatIngest {
 public:
  explicit HeartbeatIngest(Store& store) : store_(store) {}

  Status take(const v1::HeartbeatRequest& request);

 private:
  Store& store_;
  SharedCommit<const Heartbeat> commits_;
};

}  // namespace epitaph
