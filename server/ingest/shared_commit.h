#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "schema/base/result.h"

namespace epitaph {

// Lets the calls that come while one commit is under way share the next. Thread-safe.
template <typename Call>
class SharedCommit {
 public:
  using Write = std::function<Result<>(std::span<Call* const>)>;

  // Returns the outcome of the write that took the call, on this thread or on another.
  Result<> join(Call& call, const Write& write) {
    Waiter self{&call};
    auto turn = self.turn.get_future();
    std::unique_lock lock(mutex_);
    waiting_.push_back(&self);
    if (std::exchange(committing_, true)) {
      lock.unlock();
      if (auto outcome = turn.get()) return *outcome;
      lock.lock();
    }
    const std::vector<Waiter*> waiters = std::exchange(waiting_, {});
    lock.unlock();
    Result<> outcome = write_all(waiters, write);
    lock.lock();
    committing_ = !waiting_.empty();
    Waiter* next = committing_ ? waiting_.front() : nullptr;
    lock.unlock();
    // A call may end as soon as it hears, so its promise is taken from it first.
    if (next) std::exchange(next->turn, {}).set_value(std::nullopt);
    for (Waiter* waiter : waiters) {
      if (waiter != &self) std::exchange(waiter->turn, {}).set_value(outcome);
    }
    return outcome;
  }

 private:
  struct Waiter {
    Call* call;
    // Its outcome or, if it is to make the next commit itself, nothing.
    std::promise<std::optional<Result<>>> turn;
  };

  // The calls that wait depend on an outcome, so an exception is one too.
  static Result<> write_all(const std::vector<Waiter*>& waiters, const Write& write) try {
    std::vector<Call*> calls;
    calls.reserve(waiters.size());
    for (const Waiter* waiter : waiters) calls.push_back(waiter->call);
    return write(calls);
  } catch (const std::exception& exception) {
    return failure("cannot write to the database: {}", exception.what());
  }

  std::mutex mutex_;
  std::vector<Waiter*> waiting_;
  bool committing_ = false;
};

}  // namespace epitaph
