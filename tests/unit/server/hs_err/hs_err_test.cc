#include "server/hs_err/hs_err.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <regex>
#include <sstream>

#include "schema/render/names.h"
#include "schema/render/render.h"

namespace epitaph {
namespace {

using testing::HasSubstr;

constexpr const char* kHeader = R"(#
# A fatal error has been detected by the Java Runtime Environment:
#
#  SIGSEGV (0xb) at pc=0x00007f0000001234, pid=100, tid=101
#
# JRE version: OpenJDK Runtime Environment (17.0.9+9) (build 17.0.9+9-LTS)
# Java VM: OpenJDK 64-Bit Server VM (17.0.9+9-LTS, mixed mode, g1 gc, linux-amd64)
# Problematic frame:
# C  [libcart.so+0x1234]  _ZN4cart3addEi+0x4
#
)";

constexpr const char* kBody = R"(
---------------  S U M M A R Y ------------

Command Line: -Xmx1g -Dx.password=hunter2hunter2 /srv/cart.jar

Host: Some CPU, 4 cores, 7G, Debian GNU/Linux 12 (bookworm)
Time: Tue Nov 14 23:13:20 2023 CET elapsed time: 2.5 seconds (0d 0h 0m 2s)

---------------  T H R E A D  ---------------

Current thread (0x00007f01):  JavaThread "say "hi" [id=9]" daemon [_thread_in_native, id=101, stack(0x00007f10,0x00007f20)]

Native frames: (J=compiled Java code, j=interpreted, Vv=VM code, C=native code)
C  [libcart.so+0x1234]  _ZN4cart3addEi+0x4  (cart.cc:7)
C  [libcart.so+0x[thread 105 also had an error]
1300]
Java frames: (J=compiled Java code, j=interpreted, Vv=VM code)
J 12  com.acme.Cart.add(I)V (0 bytes) @ 0x00007f0000500010 [0x00007f0000500000+0x10]
J 13% c2 com.acme.Cart.fill()[[I app@1.0 (40 bytes) @ 0x00007f0000600010 [0x00007f0000600000+0x10]
j  com.acme.Main$$Lambda$1+0x0000000800c01000.run(Ljava/lang/String;)Ljava/lang/Object;+17
v  ~StubRoutines::call_stub

siginfo: si_signo: 11 (SIGSEGV), si_code: 2 (SEGV_ACCERR), si_addr: 0x00007f0000100008

Registers:
RAX=0x7265746e75683272, R8 =0x0000000000000002

Java Threads: ( => current thread )
=>0x00007f01 JavaThread "say "hi" [id=9]" daemon [_thread_in_native, id=101, stack(0x00007f10,0x00007f20)]
  0x00007f02 JavaThread "Finalizer" daemon [_thread_blocked, id=102, stack(0x00007f30,0x00007f40)]

Dynamic libraries:
7f0000000000-7f0000001000 r--p 00000000 08:01 5     /tmp/my libs/libcart.so (deleted)
7f0000001000-7f0000002000 r-xp 00001000 08:01 5     /tmp/my libs/libcart.so (deleted)
7f0000100000-7f0000101000 r--s 00000000 08:01 6     /data/index

END.
)";

std::string whole_log() { return std::string(kHeader) + kBody; }

v1::Report parse_one(const std::string& content) {
  auto reports = parse_hs_err(content, 5);
  if (!reports || reports->size() != 1) {
    ADD_FAILURE() << (reports ? "several reports" : reports.error().message);
    return {};
  }
  return reports->front();
}

std::string replaced(const std::string& text, const char* pattern, const char* by) {
  return std::regex_replace(text, std::regex(pattern), by);
}

TEST(HsErr, KnowsTheZonesOfWindows) {
  const auto hours_east = [](const char* zone) {
    const int64_t time_us = parse_one(replaced(whole_log(), "CET", zone)).time_us();
    return 1 + static_cast<double>(1'700'000'000'000'000 - time_us) / 3600e6;
  };
  EXPECT_EQ(hours_east("Eastern Standard Time"), -5);
  EXPECT_EQ(hours_east("W. Europe Daylight Time"), 2);
  EXPECT_EQ(hours_east("India Standard Time"), 5.5);
}

TEST(HsErr, ReadsTheVersionOfJdk6) {
  EXPECT_EQ(
      parse_one(replaced(kHeader, "JRE version: .*", "JRE version: 6.0_45-b06")).jvm().version(),
      "1.6.0_45-b06");
}

TEST(HsErr, TakesNoRemarkForAFunction) {
  const auto function = [](const char* symbol) {
    return parse_one(replaced(kHeader, "_ZN4cart.*", symbol)).frames(0).function();
  };
  EXPECT_EQ(function("(no source info available)"), "");
  EXPECT_EQ(function("add+0x4  (no source info available)"), "add");
}

TEST(HsErr, ReadsTheFacts) {
  const v1::Report report = parse_one(whole_log());
  EXPECT_EQ(report.time_us(), 1'700'000'000'000'000);
  EXPECT_EQ(report.process().start_time_us(), 1'699'999'997'500'000);
  EXPECT_EQ(report.jvm().version(), "17.0.9+9-LTS");
  EXPECT_EQ(report.jvm().max_heap_bytes(), 1U << 30);
  EXPECT_EQ(report.jvm().command(), "/srv/cart.jar");
  EXPECT_EQ(report.signal().fault_mapping().path(), "/data/index");
  ASSERT_EQ(report.modules_size(), 1);
  EXPECT_EQ(report.modules(0).path(), "/tmp/my libs/libcart.so");
  ASSERT_EQ(report.threads_size(), 2);
  EXPECT_EQ(report.threads(0).name(), "say \"hi\" [id=9]");
  EXPECT_EQ(report.threads(0).tid(), 101);
  ASSERT_EQ(report.threads(0).registers_size(), 1);
  EXPECT_EQ(report.threads(0).registers(0).name(), "r8");
  EXPECT_THAT(report.SerializeAsString(), testing::Not(HasSubstr("hunter2")));
}

TEST(HsErr, JoinsTheNativeAndTheJavaFrames) {
  const v1::Report report = parse_one(whole_log());
  const auto frames = crashed_frames(report);
  std::vector<std::string> names;
  names.reserve(frames.size());
  for (const v1::Frame* frame : frames) names.push_back(frame_name(report, *frame));
  ASSERT_THAT(names, testing::ElementsAre("cart::add", "libcart.so+0x1300", "com.acme.Cart.add",
                                          "com.acme.Cart.fill",
                                          "com.acme.Main$$Lambda$1+0x0000000800c01000.run",
                                          "StubRoutines::call_stub"));
  EXPECT_EQ(frames[0]->address(), 0x7f0000001234U);
  EXPECT_EQ(frames[0]->line(), 7U);
  EXPECT_TRUE(frames[2]->native_method());
  EXPECT_FALSE(frames[2]->gap().empty());
  EXPECT_TRUE(frames[3]->osr());
  EXPECT_EQ(frames[3]->signature(), "()[[I");
  EXPECT_EQ(frames[4]->bci(), 17);
}

TEST(HsErr, RestoresTheJavaFramesThatTheNativeWalkSkipped) {
  const v1::Report report = parse_one(
      replaced(whole_log(), "Java frames:", "J 13% c2 com.acme.Cart.fill()[[I\nJava frames:"));
  const auto frames = crashed_frames(report);
  ASSERT_EQ(frames.size(), 6U);
  EXPECT_EQ(frames[2]->function(), "com.acme.Cart.add");
  EXPECT_FALSE(frames[2]->gap().empty());
  EXPECT_EQ(frames[3]->function(), "com.acme.Cart.fill");
}

TEST(HsErr, MarksALineThatIsNoFrameAndReadsOn) {
  const v1::Report report =
      parse_one(replaced(whole_log(), "\nj  com", "\ncustomer 12 paid\nj  com"));
  const auto frames = crashed_frames(report);
  ASSERT_EQ(frames.size(), 6U);
  EXPECT_THAT(frames[4]->gap(), HasSubstr("could not be read"));
}

TEST(HsErr, IsTheSameReportHoweverItWasSaved) {
  const std::string log = whole_log();
  std::string wide = "\xff\xfe";
  for (const char c : log) wide += {c, '\0'};
  std::string numbered;
  std::string json;
  std::istringstream lines(log);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    numbered += fmt::format("{:6}\t{}\n", ++number, line);
    json +=
        fmt::format(R"({{"log":"{}\n","stream":"stdout"}})", replaced(line, "\"", "\\\"")) + '\n';
  }
  for (const std::string& variant :
       {numbered, json, replaced(log, "\n", "\n\n"), replaced(log, "\n", "\r\n"),
        replaced(log, "\n", "\r"), replaced(log, "  ", " \u00a0"),
        replaced(log, "\n#", "\x1b[0m\n\x1b[31m#"), "\xef\xbb\xbf" + log, wide,
        "starting\n# a comment\n" + log + "Aborted\n",
        replaced("\n" + log, "\n", "\n2023-11-14T22:13:20.5Z stdout F "),
        replaced("\n" + log, "\n", "\n    "),
        kHeader + ("Aborted\n$ cat hs_err_pid100.log\n" + log), log + kHeader}) {
    EXPECT_EQ(parse_one(variant).DebugString(), parse_one(log).DebugString());
  }
}

TEST(HsErr, NeedsNoBlankLines) {
  v1::Report report = parse_one(replaced(whole_log(), "\n\n", "\n"));
  v1::Report expected = parse_one(whole_log());
  report.clear_attachments();
  expected.clear_attachments();
  EXPECT_EQ(report.DebugString(), expected.DebugString());
}

TEST(HsErr, ReadsEachLogOfAFile) {
  const auto reports = parse_hs_err(whole_log() + replaced(whole_log(), "pid=100", "pid=200"), 0);
  ASSERT_EQ(reports->size(), 2U);
  EXPECT_NE(reports->at(0).id(), reports->at(1).id());
}

TEST(HsErr, KeepsTheApplicationsOutputOutOfAHeader) {
  const v1::Report report = parse_one(kHeader + std::string("customer 12 paid\n"));
  EXPECT_EQ(report.attachments(0).data(), kHeader);
  EXPECT_EQ(report.time_us(), 5);
  EXPECT_EQ(culprit_frame(report)->function(), "cart::add(int)");
}

TEST(HsErr, SaysWhenTheZoneIsAmbiguous) {
  EXPECT_THAT(parse_one(replaced(whole_log(), "CET", "IST")).missing(0).why(),
              HasSubstr("\"IST\""));
  EXPECT_EQ(parse_one(replaced(whole_log(), "CET", "+0530")).time_us(), 1'699'983'800'000'000);
}

TEST(HsErr, SaysWhyAFileIsNoLog) {
  EXPECT_THAT(parse_hs_err("\n", 0).error().message, HasSubstr("empty"));
  EXPECT_THAT(parse_hs_err("hello", 0).error().message, HasSubstr("no hs_err log"));
  EXPECT_THAT(parse_hs_err(whole_log().substr(0, 72), 0).error().message, HasSubstr("ends before"));
  EXPECT_THAT(parse_hs_err("PK\3\4", 0).error().message, HasSubstr("compressed"));
  for (const char* line_end : {"\"\n\"", "#012", "\\n"}) {
    EXPECT_THAT(parse_hs_err(replaced(whole_log(), "\n", line_end), 0).error().message,
                HasSubstr("plain text"));
  }
}

RC_GTEST_PROP(HsErr, ADamagedLogGivesASoundReport, (const std::string& noise)) {
  std::string log = whole_log();
  const auto position = rc::gen::resize(100, rc::gen::inRange<size_t>(140, log.size()));
  log.insert(*position, noise);
  log.resize(*position);
  v1::Report report = parse_one(log);
  RC_ASSERT(report.process().pid() == 100);
  RC_ASSERT(static_cast<bool>(check_report(report)));
  RC_ASSERT(report.ParseFromString(report.SerializeAsString()));
}

}  // namespace
}  // namespace epitaph
