#include "server/cause/cause.h"

#include <gmock/gmock.h>

#include "tests/support/report_text.h"

namespace epitaph {
namespace {

using testing::HasSubstr;

constexpr const char* kOneFrame = " stacks { frames: 0 } threads { crashed: true stack: 0 }";

LikelyCause cause_of(const std::string& text) {
  return likely_cause(report_from(text)).value_or(LikelyCause{});
}

TEST(Cause, SaysNothingWithoutEvidence) {
  for (
      const char* text :
      {R"(kind: SIGNAL signal { name: "SIGSEGV" code_name: "SEGV_MAPERR" fault_address: 0x7f0000000000 })",
       R"(kind: SIGNAL signal { name: "SIGSEGV" code_name: "SI_KERNEL" fault_address: 0 })",
       R"(kind: SIGNAL signal { name: "SIGABRT" sender_pid: 7 } process { pid: 7 })",
       R"(kind: SIGNAL signal { name: "SIGBUS" code_name: "BUS_ADRALN" fault_address: 1 })",
       R"(kind: KILLED signal { name: "SIGKILL" })",
       R"(kind: SNAPSHOT threads { crashed: true compiling: "a.B.c" })",
       R"(kind: INTERNAL_ERROR threads { crashed: true stack: 9 })"}) {
    EXPECT_FALSE(likely_cause(report_from(text))) << text;
  }
}

TEST(Cause, TellsLowProgramCountersApart) {
  const auto jump = [](const std::string& pc, const std::string& rest) {
    return cause_of("kind: SIGNAL signal { name: 'SIGSEGV' fault_address: " + pc +
                    " } frames { address: " + pc + " } " + rest + kOneFrame)
        .name;
  };
  const std::string log_on_musl = "source: HS_ERR modules { path: '/lib/ld-musl-x86_64.so.1' }";
  EXPECT_EQ(jump("0", log_on_musl), "null_call");
  EXPECT_EQ(jump("0x3efe", log_on_musl), "missing_symbol");
  EXPECT_EQ(jump("0x3efe", "source: HS_ERR"), "wild_jump");
}

TEST(Cause, BlamesAMappedFileBeforeTheThreadThatReadIt) {
  EXPECT_EQ(cause_of(R"(kind: SIGNAL threads { crashed: true compiling: "a.B.c" }
      signal { name: "SIGBUS" code_name: "BUS_ADRERR" fault_mapping { path: "/classes.jsa" } })")
                .name,
            "truncated_file");
}

TEST(Cause, DoesNotBlameAProfilerThatOnlyStartedTheThread) {
  EXPECT_EQ(cause_of(R"(kind: SIGNAL signal { name: "SIGSEGV" fault_address: 8 } jvm {}
      modules { path: "/libasyncProfiler.so" } frames { kind: NATIVE function: "compact" }
      frames { kind: NATIVE module: 0 function: "thread_start_wrapper" }
      stacks { frames: [0, 1] } threads { crashed: true stack: 0 })")
                .name,
            "null_dereference");
}

TEST(Cause, GivesTheExcludeFlagQuotedForAShell) {
  EXPECT_THAT(
      cause_of(R"(kind: INTERNAL_ERROR threads { crashed: true compiling: "a.B.c" })").next_step,
      HasSubstr(" -XX:CompileCommand=exclude,a.B::c "));
  EXPECT_THAT(
      cause_of(R"(kind: SIGNAL threads { crashed: true compiling: "a.B$C.<init>" })").next_step,
      HasSubstr(" '-XX:CompileCommand=exclude,a.B$C::<init>' "));
}

TEST(Cause, ExcludesTheMethodThatWasCompiledNotTheInlinedOne) {
  const LikelyCause cause = cause_of(R"(kind: SIGNAL signal { name: "SIGSEGV" fault_address: 8 }
      frames { kind: COMPILED function: "a.B.inner" inlined: true } frames { kind: COMPILED function: "a.B.outer" }
      stacks { frames: [0, 1] } threads { crashed: true stack: 0 })");
  EXPECT_THAT(cause.next_step, HasSubstr("exclude,a.B::outer"));
}

TEST(Cause, BlamesTheCallerOfAForeignFunction) {
  const LikelyCause cause = cause_of(R"(kind: SIGNAL signal { name: "SIGSEGV" fault_address: 0 }
      modules { path: "/lib/libc.so.6" } frames { kind: NATIVE module: 0 function: "strlen" }
      frames { kind: INTERPRETED function: "java.lang.invoke.LambdaForm$MH.invoke" }
      frames { kind: INTERPRETED function: "jdk.internal.foreign.abi.DowncallStub.invoke" }
      frames { kind: INTERPRETED function: "a.B.c" }
      stacks { frames: [0, 1, 2, 3] } threads { crashed: true stack: 0 })");
  EXPECT_EQ(cause.next_step, "Find where a.B.c gets the pointer.");
}

TEST(Cause, ComparesMemoryWithTheCgroupLimit) {
  const std::string figures =
      " memory { cgroup_limit_bytes: 1073741824 cgroup_peak_bytes: 1073000000 }";
  const LikelyCause cause =
      cause_of("kind: OOM_KILLED jvm { max_heap_bytes: 1000000000 }" + figures);
  EXPECT_EQ(cause.name, "memory_limit");
  EXPECT_THAT(cause.evidence[0], HasSubstr("limit of 1.0 GiB"));
  EXPECT_THAT(cause.next_step, HasSubstr("Lower -Xmx"));
  EXPECT_THAT(cause_of("kind: NATIVE_OOM jvm { max_heap_bytes: 1000 }" + figures).next_step,
              HasSubstr("NativeMemoryTracking"));
  EXPECT_EQ(
      cause_of("kind: OOM_KILLED memory { cgroup_limit_bytes: 1000 cgroup_peak_bytes: 10 }").name,
      "out_of_memory");
  EXPECT_EQ(cause_of("kind: NATIVE_OOM").name, "native_memory");
}

TEST(Cause, TellsATruncatedFileFromAFailingOne) {
  const auto with_size = [](const std::string& size) {
    return cause_of(
        R"(kind: SIGNAL signal { name: "SIGBUS" code_name: "BUS_ADRERR" fault_address: 0x3000
        fault_mapping { start: 0x1000 end: 0x9000 offset: 0x1000 path: "/data/x" file_size: )" +
        size + "}}");
  };
  EXPECT_EQ(with_size("12288").name, "truncated_file");
  EXPECT_EQ(with_size("12289").name, "mapped_file_error");
}

TEST(Cause, NamesTheInstructionAndTheCpu) {
  const LikelyCause cause =
      cause_of(std::string(R"(kind: SIGNAL host { cpu: "Zen 2" } frames { function: "dot" }
      signal { name: "SIGILL" instruction: "vpaddd zmm0, zmm1, zmm2" })") +
               kOneFrame);
  EXPECT_THAT(cause.evidence, testing::ElementsAre("SIGILL at `vpaddd zmm0, zmm1, zmm2`, in dot.",
                                                   "The CPU is Zen 2."));
}

}  // namespace
}  // namespace epitaph
