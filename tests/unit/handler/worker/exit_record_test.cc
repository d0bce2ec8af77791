#include "handler/worker/exit_record.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "epitaph/v1/report.pb.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

v1::Report report_of(std::string fields) {
  std::ranges::replace(fields, '|', '\0');
  v1::Report report;
  add_exceptions(fields, report);
  return report;
}

TEST(ExitRecord, ReadsAnExceptionAndItsCause) {
  const v1::Report report =
      report_of("T|a.Outer|no db|F|a.Main|main|Main.java|7|T|a.Inner||N|a.Io|open||-2|M|");
  ASSERT_EQ(report.exceptions_size(), 2);
  EXPECT_EQ(report.exceptions(0).message(), "no db");
  EXPECT_EQ(report.frames(0).function(), "a.Main.main");
  EXPECT_EQ(report.frames(0).line(), 7);
  EXPECT_EQ(report.stacks(0).end(), v1::Stack::COMPLETE);
  EXPECT_EQ(report.exceptions(1).type(), "a.Inner");
  EXPECT_TRUE(report.frames(1).native_method());
  EXPECT_EQ(report.frames(1).line(), 0);
  EXPECT_EQ(report.stacks(1).end(), v1::Stack::FRAME_LIMIT);
}

TEST(ExitRecord, MarksAStackThatIsCutOff) {
  const v1::Report report = report_of("T|a.Outer||F|a.Main|ma");
  EXPECT_EQ(report.frames_size(), 0);
  EXPECT_EQ(report.stacks(0).end(), v1::Stack::FRAME_LIMIT);
}

RC_GTEST_PROP(ExitRecord, AnyFieldsGiveAWellFormedReport, ()) {
  const auto field = rc::gen::oneOf(rc::gen::element<std::string>("T", "F", "N", "M", "12"),
                                    rc::gen::arbitrary<std::string>());
  std::string fields;
  for (const auto& each : *rc::gen::container<std::vector<std::string>>(field)) {
    fields += each + '|';
  }
  const v1::Report report = report_of(fields);
  RC_ASSERT(v1::Report().ParseFromString(report.SerializeAsString()));
  for (const v1::Exception& exception : report.exceptions()) {
    RC_ASSERT(static_cast<int>(exception.stack()) < report.stacks_size());
    for (const int index : report.stacks(static_cast<int>(exception.stack())).frames()) {
      RC_ASSERT(index < report.frames_size());
    }
  }
}

TEST(ExitRecord, KeepsOnlyTheReasonOfARefusal) {
  EXPECT_EQ(refusal_in("Picked up JAVA_TOOL_OPTIONS: -Dx\nUnrecognized VM option 'No'\n"
                       "Error: Could not create the Java Virtual Machine.\n",
                       false),
            "Unrecognized VM option 'No'");
  EXPECT_EQ(
      refusal_in("[0.1s][info] x\nError occurred during initialization of VM\nToo small\n", false),
      "Too small");
  EXPECT_EQ(refusal_in("a log line of the application's\n", false), "");
}

RC_GTEST_PROP(ExitRecord, ARefusalIsAFewLinesOfText, (const std::vector<std::string>& lines)) {
  std::string printed;
  for (const std::string& line : lines) printed += line + '\n';
  const std::string refusal = refusal_in(printed, true);
  RC_ASSERT(refusal == valid_utf8(refusal));
  RC_ASSERT(std::ranges::count(refusal, '\n') < 8);
}

}  // namespace
}  // namespace epitaph
