#include "schema/render/render.h"

#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <rapidcheck/gtest.h>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "tests/support/report_text.h"

namespace epitaph {
namespace {

using testing::HasSubstr;
using testing::Not;

v1::Report sample() {
  return report_from(R"text(
    id: "0123456789abcdef0123456789abcdef" time_us: 1700000000000123 kind: SIGNAL service: "cart"
    signal { number: 11 name: "SIGSEGV" code: 1 code_name: "SEGV_MAPERR" fault_address: 0 }
    host { name: "web-1" } process { pid: 42 }
    modules { path: "/lib/libc.so.6" load_bias: 0x1000 }
    modules { path: "/app/libcart.so" load_bias: 0xffff000000000000 }
    frames { kind: NATIVE address: 0x1010 module: 0 function: "memcpy" function_offset: 16 found_by: CONTEXT }
    frames { kind: NATIVE address: 0xffff000000000020 module: 1 function: "cart::add(int)" file: "src/cart.cc" line: 7 inlined: true }
    frames { kind: NATIVE address: 0xffff000000000020 module: 1 found_by: GUESS }
    frames { kind: COMPILED function: "com.acme.Cart.total" signature: "(I)J" bci: 0 compiler: "c2" gap: "a stub" }
    frames { kind: INTERPRETED function: "com.acme.Cart.run" file: "Cart.java" line: 9 }
    stacks { frames: [0, 1, 2, 3, 4, 3, 4, 3, 4, 3, 4] end: BAD_FRAME end_detail: "sp fell" }
    stacks { frames: [0, 4] end: COMPLETE }
    threads { tid: 43 name: "main" crashed: true stack: 0 }
    threads { tid: 44 name: "pool-1" stack: 1 }
    threads { tid: 45 name: "pool-2" stack: 1 }
    annotations { key: "tenant" value: "acme" }
    breadcrumbs { time_us: 1699999998500123 text: "opened" }
    blobs { name: "page" data: "\000\001AB" failure: "it faulted" }
    missing { what: "registers" why: "refused" })text");
}

Sink into(std::string& out) {
  return [&out](std::string_view piece) { return !out.append(piece).empty(); };
}

std::string text_of(const v1::Report& report, TextOptions options = {}) {
  std::string out;
  EXPECT_TRUE(write_text(report, {}, options, into(out)));
  return out;
}

std::string json_of(const v1::Report& report, const Triage& triage = {}) {
  std::string out;
  EXPECT_TRUE(write_json(report, triage, into(out)));
  return out;
}

TEST(Render, PrintsTheCrashFirstAndFoldsWhatRepeats) {
  EXPECT_EQ(text_of(sample(), {.all_threads = true}), R"(SIGSEGV in cart::add
  Signal       SIGSEGV (SEGV_MAPERR) at address 0x0
  Service      cart
  Time         2023-11-14 22:13:20 UTC
  Process      pid 42
  Host         web-1
  Report       0123456789abcdef0123456789abcdef

Thread 43 "main" crashed
  C  memcpy+0x10  [libc.so.6+0x10]
  C  cart::add(int)  cart.cc:7  [libcart.so+0x20, inlined]
  C  libcart.so+0x20  (a guess)
  ...  frames are missing here: a stub
  J  com.acme.Cart.total  [c2, bci 0]
  j  com.acme.Cart.run  Cart.java:9
  ...  the 2 frames above repeat 3 more times
  ...  the stack is cut short: a corrupt frame: sp fell

Blob "page"  4 bytes  its callback failed: it faulted
  00000000  00 01 41 42                                       |..AB|

Annotations
  tenant = acme

Breadcrumbs
      -1.500 s  opened

2 threads with the same stack
  44 "pool-1", 45 "pool-2"
  C  memcpy+0x10  [libc.so.6+0x10]
  j  com.acme.Cart.run  Cart.java:9

Missing
  registers: refused
)");
}

TEST(Render, SummarizesOtherThreadsAndColoursOnRequest) {
  EXPECT_THAT(text_of(sample()), testing::ContainsRegex(R"(2  pool-1, \.\.\. +com.acme.Cart.run)"));
  EXPECT_THAT(text_of(sample()), Not(HasSubstr("\x1b")));
  EXPECT_THAT(text_of(sample(), {.colour = true}), HasSubstr("\x1b[1;31mSIGSEGV"));
}

TEST(Render, WritesFlatJson) {
  const std::string json = json_of(sample(), {.group = "g1", .cause = {{"null_call", "Why."}}});
  for (const char* part :
       {R"("time":"2023-11-14T22:13:20.000123Z")",
        R"("kind":"signal","title":"SIGSEGV in cart::add")",
        R"("host":"web-1","pid":42,"group":"g1","signal":"SIGSEGV")", R"("fault_address":"0x0")",
        R"("address":"0xffff000000000020","module":"libcart.so")", R"("found_by":"guess")",
        R"("signature":"(I)J","bci":0,"compiler":"c2")",
        R"("end":"bad_frame","end_detail":"sp fell")", R"("annotations":{"tenant":"acme"})",
        R"("hex":"00014142")", R"("cause":{"name":"null_call")"}) {
    EXPECT_THAT(json, HasSubstr(part));
  }
  EXPECT_THAT(json, Not(HasSubstr("jvm_version")));
}

v1::Report deadlocked() {
  v1::Report report = sample();
  report.MergeFrom(report_from(R"text(
    threads { tid: -7 name: "task" unmounted: true stack: 1 java_state: "WAITING"
              waits_for { kind: SYNCHRONIZER lock: "Sync" address: 0x10 owner_tid: 46 } }
    threads { tid: 46 name: "worker" stack: 0 java_state: "RUNNABLE" vm_state: "blocked"
              waits_for { kind: MUTEX address: 0x20 owner_tid: -7 } }
    deadlocks { tids: [-7, 46] })text"));
  return report;
}

TEST(Render, LeadsWithDeadlocks) {
  const std::string text = text_of(deadlocked(), {.all_threads = true});
  EXPECT_THAT(text, HasSubstr(R"(0123456789abcdef

Deadlock of 2 threads
  Thread -7 "task" in com.acme.Cart.run  Cart.java:9
    waits for the lock Sync (0x10), held by thread 46 "worker"
  Thread 46 "worker" in cart::add  cart.cc:7
    waits for a mutex (0x20), held by thread -7 "task"

Thread 43 "main" crashed
)"));
  EXPECT_THAT(text, HasSubstr("Thread 46 \"worker\"  RUNNABLE\n  waits for a mutex (0x20), held"));
  EXPECT_THAT(text_of(deadlocked()), HasSubstr("Cart.run  waits for thread 46 \"worker\"\n"));
  const std::string json = json_of(deadlocked());
  EXPECT_THAT(json, HasSubstr(R"("deadlocks":[[-7,46]])"));
  EXPECT_THAT(json, HasSubstr(R"("unmounted":true,"waits_for":{"kind":"synchronizer",)"
                              R"("lock":"Sync","address":"0x10","owner_tid":46})"));
}

RC_GTEST_PROP(Render, AnyTidsAndLocksAreSafe,
              (const std::vector<std::vector<int32_t>>& cycles, int32_t number,
               const std::string& bytes)) {
  v1::Report report = deadlocked();
  for (const auto& tids : cycles)
    report.add_deadlocks()->mutable_tids()->Add(tids.begin(), tids.end());
  v1::Wait& wait = *report.mutable_threads(3)->mutable_waits_for();
  wait.set_owner_tid(number);
  wait.set_kind(static_cast<v1::Wait::Kind>(number));
  wait.set_lock(valid_utf8(bytes + "\x1b"));
  RC_ASSERT(text_of(report, {.all_threads = true}).find('\x1b') == std::string::npos);
  google::protobuf::Struct parsed;
  RC_ASSERT(google::protobuf::util::JsonStringToMessage(json_of(report), &parsed).ok());
}

TEST(Render, RefusesBadIndexes) {
  const auto complaint = [](const char* text) {
    return check_report(report_from(text)).error().message;
  };
  EXPECT_THAT(complaint("frames { module: 0 }"), HasSubstr("names module 0"));
  EXPECT_THAT(complaint("stacks { frames: 4294967295 }"), HasSubstr("names frame 4294967295"));
  EXPECT_THAT(complaint("threads { tid: 7 stack: 0 }"), HasSubstr("thread 7 names stack 0"));
}

v1::Report fanned_out(int threads) {
  v1::Report report;
  report.add_frames()->set_function(std::string(10'000, 'f'));
  report.add_stacks()->mutable_frames()->Resize(1000, 0);
  for (int i = 0; i < threads; ++i) report.add_threads()->set_stack(0);
  return report;
}

TEST(Render, StreamsAHugeFanOutAndRefusesAnAbsurdOne) {
  size_t total = 0;
  size_t largest = 0;
  ASSERT_TRUE(write_json(fanned_out(20), {}, [&](std::string_view piece) {
    total += piece.size();
    largest = std::max(largest, piece.size());
    return true;
  }));
  EXPECT_GT(total, 200'000'000U);
  EXPECT_LT(largest, 100'000U);
  EXPECT_FALSE(write_json(fanned_out(20), {}, [](std::string_view) { return false; }));
  EXPECT_THAT(check_report(fanned_out(1000)).error().message, HasSubstr("4 GiB"));
}

TEST(Names, TitleAnInternalErrorByWhatRaisedIt) {
  EXPECT_EQ(
      report_title(report_from(
          R"(kind: INTERNAL_ERROR message: "Internal Error (a.cpp:1): fatal error: no room\nmore"
      frames { function: "fdStream::write" } frames { function: "VMError::report_and_die" }
      frames { function: "report_fatal" } frames { function: "Arena::grow" }
      stacks { frames: [0, 1, 2, 3] } threads { crashed: true stack: 0 })")),
      "JVM internal error in Arena::grow");
}

TEST(Names, DropParameters) {
  EXPECT_EQ(without_parameters("a::B::get(int, void (*)(int)) const [clone .cold]"), "a::B::get");
  EXPECT_EQ(without_parameters("f(int)::{lambda()#1}::operator()() const"),
            "f(int)::{lambda()#1}::operator()");
  EXPECT_EQ(without_parameters("(anonymous namespace)::run"), "(anonymous namespace)::run");
  EXPECT_EQ(without_parameters("F::operator()"), "F::operator()");
}

RC_GTEST_PROP(Render, AnyTextStaysText, (const std::string& bytes)) {
  const std::string text = valid_utf8(bytes);
  v1::Report report = sample();
  report.set_message(text);
  report.mutable_threads(1)->set_name(text);
  report.mutable_frames(1)->set_function(text);
  report.mutable_modules(1)->set_path(text);
  report.mutable_annotations(0)->set_key(text);
  report.mutable_annotations(0)->set_value(text);
  report.mutable_breadcrumbs(0)->set_text(text);
  report.mutable_blobs(0)->set_data(bytes);

  for (const bool all : {false, true}) {
    const std::string page = text_of(report, {.all_threads = all});
    RC_ASSERT(lines_for_terminal(page) == page);
  }
  google::protobuf::Struct parsed;
  RC_ASSERT(google::protobuf::util::JsonStringToMessage(json_of(report), &parsed).ok());
  RC_ASSERT(parsed.fields().at("annotations").struct_value().fields().at(text).string_value() ==
            text);
}

RC_GTEST_PROP(Render, FoldingLosesNoFrame, (const std::vector<bool>& choices)) {
  v1::Report report = report_from(R"(frames { function: "a" } frames { function: "b" }
                                     stacks {} threads { crashed: true stack: 0 })");
  std::string expected;
  for (const bool choice : choices) {
    report.mutable_stacks(0)->add_frames(choice);
    expected += choice ? 'b' : 'a';
  }
  const std::string page = text_of(report);
  std::string unfolded;
  for (std::string_view rest = page; !rest.empty();) {
    const std::string line(take_line(rest));
    if (line.starts_with("  ?  ")) unfolded += line.back();
    if (!line.starts_with("  ...  the ")) continue;
    const size_t period = line[11] == 'f' ? 1 : std::stoul(line.substr(11));
    const std::string run = unfolded.substr(unfolded.size() - period);
    for (auto n = std::stoul(line.substr(line.find(' ', line.find("repeat")))); n > 0; --n)
      unfolded += run;
  }
  RC_ASSERT(unfolded == expected);
}

}  // namespace
}  // namespace epitaph
