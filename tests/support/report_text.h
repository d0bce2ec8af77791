#pragma once

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <string>

#include "epitaph/v1/report.pb.h"

namespace epitaph {

// A report written in protobuf's text format.
inline v1::Report report_from(const std::string& text) {
  v1::Report report;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &report));
  return report;
}

}  // namespace epitaph
