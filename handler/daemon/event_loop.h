#pragma once

#include <sys/types.h>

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

  // Calls `work` on a thread of its own, and then `done` with its result. `work` may outlive the
  // wait, so it owns all that it uses. If too many are stuck, the result is an empty one.
  // `done` has to reset the wait.
  template <typename Work, typename Done>
  [[nodiscard]] Wait in_background(Work work, Done done) {
    const auto result = std::make_shared<decltype(work())>();
    return start_thread([result, work = std::move(work)] { *result = work(); },
                        [result, done = std::move(done)] { done(std::move(*result)); });
  }

  // As fork. The child goes on with every wait, and the parent with none.
  pid_t fork();

  // Waits for one callback, and runs it.
  void run_one();

 private:
  struct Asio;
  Wait start_thread(std::function<void()> work, std::function<void()> done);
  Wait watch(int fd, bool for_change, std::function<void()> callback);

  std::unique_ptr<Asio> asio_;
};

}  // namespace epitaph
