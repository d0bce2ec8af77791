#pragma once

#include <memory>
#include <string>

#include "handler/spool/watch_list.h"
#include "handler/worker/job.h"
#include "handler/worker/settings.h"

namespace epitaph {

class Client;

// A client's entry in the watch list: what the next handler is to file if this one misses its
// death. It is withdrawn when it is destroyed.
class PendingDeath {
 public:
  // Gives the subject its kLifeline.
  static Result<std::unique_ptr<PendingDeath>> begin(const HandlerSettings& settings,
                                                     Subject& subject);
  ~PendingDeath();

  const std::string& id() const { return id_; }

  bool send_lifeline(int connection) const;
  // Masked like any report. `certain` is as for WatchList.
  Result<> write(const HandlerSettings& settings, const Client& client, bool certain);
  Result<> rewrite(const HandlerSettings& settings, const Client& client) const;
  // For a handler that leaves while its client runs on.
  void leave() { left_ = true; }

 private:
  PendingDeath(WatchList list, std::string id) : list_(std::move(list)), id_(std::move(id)) {}

  WatchList list_;
  std::string id_;
  bool certain_ = false;
  bool left_ = false;
};

}  // namespace epitaph
