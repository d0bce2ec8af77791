#include "handler/daemon/event_loop.h"

#include <sys/eventfd.h>

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>

#include "schema/base/unique_fd.h"

namespace epitaph {
namespace {

namespace asio = boost::asio;

constexpr int kMostThreads = 1024;
std::atomic<int> threads;

struct Watch {
  Watch(asio::io_context& context, std::function<void()> callback)
      : descriptor(context), callback(std::move(callback)) {}
  ~Watch() {
    if (descriptor.is_open()) descriptor.release();
  }

  asio::posix::stream_descriptor descriptor;
  asio::posix::descriptor_base::wait_type what = asio::posix::descriptor_base::wait_read;
  std::function<void()> callback;
};

// A copy, since the callback may destroy the state that holds it.
template <typename State>
std::function<void()> callback_of(const std::weak_ptr<State>& weak) {
  const auto state = weak.lock();
  return state ? state->callback : [] {};
}

// Asio's own reads drop descriptors and credentials, so it only says when to read.
void arm(const std::weak_ptr<Watch>& weak) {
  const auto watch = weak.lock();
  if (!watch) return;
  watch->descriptor.async_wait(watch->what, [weak](const boost::system::error_code& error) {
    if (error) return;
    callback_of(weak)();
    arm(weak);
  });
}

struct Timer {
  asio::steady_timer timer;
  std::function<void()> callback;
};

}  // namespace

struct EventLoop::Asio {
  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};
};

EventLoop::EventLoop() : asio_(std::make_unique<Asio>()) {}
EventLoop::~EventLoop() = default;

EventLoop::Wait EventLoop::while_readable(int fd, std::function<void()> callback) {
  return watch(fd, false, std::move(callback));
}

EventLoop::Wait EventLoop::while_changed(int fd, std::function<void()> callback) {
  return watch(fd, true, std::move(callback));
}

EventLoop::Wait EventLoop::watch(int fd, bool for_change, std::function<void()> callback) {
  // Asio keeps a descriptor that it has refused, and throws for it at a fork.
  if (fd < 0) return {};
  const auto watch = std::make_shared<Watch>(asio_->context, std::move(callback));
  // Asio's name for POLLPRI.
  if (for_change) watch->what = asio::posix::descriptor_base::wait_error;
  boost::system::error_code error;
  Wait wait;
  if (watch->descriptor.assign(fd, error); error) return wait;
  arm(watch);
  wait.state_ = watch;
  return wait;
}

EventLoop::Wait EventLoop::after(std::chrono::milliseconds delay, std::function<void()> callback) {
  const auto timer =
      std::make_shared<Timer>(asio::steady_timer(asio_->context, delay), std::move(callback));
  timer->timer.async_wait([weak = std::weak_ptr(timer)](const boost::system::error_code& error) {
    if (!error) callback_of(weak)();
  });
  Wait wait;
  wait.state_ = timer;
  return wait;
}

EventLoop::Wait EventLoop::start_thread(std::function<void()> work, std::function<void()> done) {
  const auto finished = std::make_shared<UniqueFd>(eventfd(0, EFD_CLOEXEC));
  if (!*finished || threads >= kMostThreads) return after({}, std::move(done));
  const auto job = [work = std::move(work), finished] {
    work();
    eventfd_write(finished->get(), 1);
    --threads;
  };
  ++threads;
  try {
    std::thread(job).detach();
  } catch (const std::system_error&) {
    job();
  }
  // The descriptor is closed after its watch has ended.
  using State = std::pair<std::shared_ptr<UniqueFd>, Wait>;
  Wait wait;
  wait.state_ = std::make_shared<State>(finished, while_readable(finished->get(), std::move(done)));
  return wait;
}

pid_t EventLoop::fork() {
  asio_->context.notify_fork(asio::io_context::fork_prepare);
  const pid_t pid = ::fork();
  asio_->context.notify_fork(pid == 0 ? asio::io_context::fork_child
                                      : asio::io_context::fork_parent);
  return pid;
}

void EventLoop::run_one() { asio_->context.run_one(); }

}  // namespace epitaph
