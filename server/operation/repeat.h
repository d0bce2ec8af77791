#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace epitaph {

// Does the chore now and after each pause, until the thread is destroyed.
inline std::jthread repeat(std::chrono::milliseconds pause,
                           std::function<void(const std::stop_token&)> chore) {
  return std::jthread([pause, chore = std::move(chore)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    for (std::unique_lock lock(mutex); !stop.stop_requested();) {
      chore(stop);
      never.wait_for(lock, stop, pause, [] { return false; });
    }
  });
}

}  // namespace epitaph
