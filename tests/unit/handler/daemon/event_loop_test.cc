#include "handler/daemon/event_loop.h"

#include <gtest/gtest.h>

#include <future>

namespace epitaph {
namespace {

TEST(EventLoop, AReadThatIsStuckHoldsUpNoOther) {
  EventLoop loop;
  std::promise<int> unstick;
  std::vector<int> results;
  EventLoop::Wait waits[2];
  const auto note_in = [&](EventLoop::Wait& wait) {
    return [&](int result) {
      wait.reset();
      results.push_back(result);
    };
  };
  waits[0] = loop.in_background([stuck = unstick.get_future().share()] { return stuck.get(); },
                                note_in(waits[0]));
  waits[1] = loop.in_background([] { return 2; }, note_in(waits[1]));
  while (results.empty()) loop.run_one();
  unstick.set_value(1);
  while (results.size() < 2) loop.run_one();
  EXPECT_EQ(results, (std::vector{2, 1}));
}

}  // namespace
}  // namespace epitaph
