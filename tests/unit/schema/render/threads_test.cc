#include <gmock/gmock.h>

#include "schema/render/render.h"
#include "schema/render/thread_order.h"
#include "tests/support/report_text.h"

namespace epitaph {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string printed(TextOptions options) {
  const v1::Report report = report_from(R"(kind: SIGNAL signal { name: "SIGABRT" }
      modules { path: "/lib/libc.so.6" build_id: "cc" } modules { path: "/app/shop" build_id: "ab12" }
      frames { kind: NATIVE module: 0 function: "pthread_kill" }
      frames { kind: NATIVE module: 0 function: "raise" }
      frames { kind: NATIVE module: 0 address: 0x40 }
      frames { kind: NATIVE module: 0 function: "__assert_fail" }
      frames { kind: NATIVE module: 1 address: 0x20 }
      frames { kind: NATIVE module: 0 function: "epoll_wait" }
      frames { kind: NATIVE module: 1 function: "serve" }
      stacks { frames: [0, 1, 2, 3, 4] } stacks { frames: [5] } stacks { frames: [5, 6] }
      stacks { frames: [6] }
      threads { crashed: true stack: 0 } threads { name: "idle" stack: 1 }
      threads { name: "listening" stack: 2 } threads { name: "working" stack: 3 })");
  std::string out;
  EXPECT_TRUE(write_text(report, {}, options,
                         [&](std::string_view piece) { return !out.append(piece).empty(); }));
  return out;
}

TEST(Threads, FoldTheRuntimesFramesUnlessAllAreAskedFor) {
  EXPECT_THAT(printed({}),
              ContainsRegex("C  pthread_kill[^\n]*\n  ...  3 runtime frames, from raise "
                            "to __assert_fail\n  C  shop\\+0x20\n"));
  EXPECT_THAT(printed({.all_threads = true}), HasSubstr("C  libc.so.6+0x40\n"));
}

TEST(Threads, ThatDoSomethingComeFirst) {
  for (const bool all : {false, true}) {
    EXPECT_THAT(printed({.all_threads = all}), ContainsRegex("working.*listening.*idle"));
  }
}

TEST(Threads, WithUnnamedFramesGiveTheBuildIdAndTheCommand) {
  EXPECT_THAT(printed({}), ContainsRegex("/app/shop  build id ab12\n.*crashctl symbols upload"));
  EXPECT_THAT(printed({}), Not(HasSubstr("build id cc")));
}

TEST(Threads, KeepThePartOfANameThatDiffers) {
  EXPECT_THAT(
      distinct_names({"main", "elasticsearch[production-node-7][write][T#3]",
                      "elasticsearch[production-node-7][search][T#3]",
                      "kafka-coordinator-heartbeat-thread | orders | of a very long group name",
                      "kafka-coordinator-heartbeat-thread | refunds | of a very long group name"},
                     36),
      ElementsAre("main", "elasticsearc...n-node-7][write][T#3]",
                  "elasticsearc...-node-7][search][T#3]", "kafka-coordi...ead | orders | of ...",
                  "kafka-coordi...ead | refunds | of..."));
}

}  // namespace
}  // namespace epitaph
