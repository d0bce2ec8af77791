#pragma once

#include <thread>
#include <vector>

#include "server/operation/sender.h"

namespace epitaph {

// The threads behind alerts. Each destination has its own, so that none waits for another.
class Alerting {
 public:
  Alerting(Store& store, CountEvents count) : store_(store), count_(std::move(count)) {}
  ~Alerting() { stop(); }

  // Replaces the settings in force. For one thread at a time.
  void start(AlertSettings settings);

 private:
  void stop();
  void route(const std::stop_token& stop);
  void clear_up();

  Store& store_;
  CountEvents count_;
  AlertSettings settings_;
  std::string trouble_;  // as route() last logged it
  std::vector<std::jthread> threads_;
};

}  // namespace epitaph
