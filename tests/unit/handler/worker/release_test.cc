#include "handler/worker/release.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace epitaph {
namespace {

using enum Release::Action;
using enum Release::Event;
using Actions = std::vector<Release::Action>;

// In the order in which a worker meets the events.
Actions actions_of(Release::Terms terms) {
  Release release(terms);
  Actions actions;
  for (const auto event : {kCaptured, kFiled, kFarewell, kUploadTried}) {
    actions.push_back(release.on(event));
  }
  EXPECT_EQ(release.stage(), Release::Stage::kReleased);
  return actions;
}

TEST(Release, AClientGoesOnceItIsCaptured) {
  EXPECT_EQ(actions_of({}), (Actions{kLetDie, kKeep, kKeep, kKeep}));
  EXPECT_EQ(actions_of({.snapshot = true}), (Actions{kLetRun, kKeep, kKeep, kKeep}));
}

TEST(Release, AJvmWritesItsLogAndThenDies) {
  EXPECT_EQ(actions_of({.vm_continues = true}), (Actions{kLetRun, kKeep, kLetDie, kKeep}));
}

TEST(Release, OneWhoseEndWouldKillTheHandlerWaitsForTheUpload) {
  EXPECT_EQ(actions_of({.hold = true}), (Actions{kKeep, kKeep, kKeep, kLetDie}));
  EXPECT_EQ(actions_of({.vm_continues = true, .hold = true}),
            (Actions{kKeep, kLetRun, kKeep, kLetDie}));
}

TEST(Release, AFarewellMayOvertakeTheCapture) {
  EXPECT_EQ(Release({.vm_continues = true}).on(kFarewell), kLetDie);
  EXPECT_EQ(Release({.vm_continues = true, .hold = true}).on(kFarewell), kKeep);
}

RC_GTEST_PROP(Release, NoClientDiesTwiceOrBeforeItsHoldIsOver, (bool vm_continues, bool hold)) {
  const auto events = *rc::gen::container<std::vector<Release::Event>>(
      rc::gen::element(kCaptured, kFiled, kFarewell, kUploadTried));
  Release release({.vm_continues = vm_continues, .hold = hold});
  int deaths = 0;
  for (const auto event : events) {
    if (release.on(event) != kLetDie) continue;
    RC_ASSERT(++deaths == 1);
    RC_ASSERT(!hold || event == kUploadTried);
  }
}

}  // namespace
}  // namespace epitaph
