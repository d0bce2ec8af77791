#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace epitaph {

// Boost.Asio on the calling thread, with waits that end when their owner does.
class EventLoop {
 public:
  // Cancels its wait when it is destroyed or reset, which its own callback may do. Declare it after
  // the descriptor that it watches.
  class Wait {
   public:
    explicit operator bool() const { return state_ != nullptr; }
    void reset() { state_.reset(); }

   private:
    friend class EventLoop;
    std::shared_ptr<void> state_;
  };

  EventLoop();
  ~EventLoop();

  // Calls back again and again, for as long as the descriptor is readable.
  [[nodiscard]] Wait while_readable(int fd, std::function<void()> callback);
  // The same for a file of the kernel's, which is always readable, until it has been read anew.
  [[nodiscard]] Wait while_changed(int fd, std::function<void()> callback);
  [[nodiscard]] Wait after(std::chrono::milliseconds delay, std::function<void()> callback);

  // Waits for one callback, and runs it.
  void run_one();

 private:
  struct Asio;
  Wait watch(int fd, bool for_change, std::function<void()> callback);

  std::unique_ptr<Asio> asio_;
};

}  // namespace epitaph
