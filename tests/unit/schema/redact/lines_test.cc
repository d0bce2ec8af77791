// Masks the lines of lines.txt, alone and in one another's company.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <fstream>
#include <regex>

#include "epitaph/v1/report.pb.h"
#include "schema/redact/redact.h"
#include "schema/redact/scanner.h"

namespace epitaph {
namespace {

struct Line {
  bool is_command;
  std::string given;
  std::string expected;
};

std::string replaced(const std::string& text, const char* pattern, const char* with) {
  return std::regex_replace(text, std::regex(pattern), with);
}

const std::vector<Line>& lines() {
  static const std::vector<Line> all = [] {
    std::vector<Line> read;
    std::ifstream file(LINES_FILE);
    bool is_command = false;
    for (std::string line; std::getline(file, line);) {
      if (line == "[message]" || line == "[arguments]") {
        is_command = line == "[arguments]";
      } else if (!line.empty() && line != "#" && !line.starts_with("# ")) {
        const auto plain = [](const std::string& text) {
          return replaced(replaced(text, "↵", "\n"), "⇥", "\t");
        };
        read.push_back(
            {is_command, plain(replaced(line, "«|»", "")), plain(replaced(line, "«.*?»", "***"))});
      }
    }
    return read;
  }();
  return all;
}

std::string masked(const std::string& text, bool is_command) {
  static const std::regex bar(" ¦ ");
  v1::Report report;
  auto& arguments = *report.mutable_process()->mutable_arguments();
  if (is_command) {
    for (std::sregex_token_iterator next(text.begin(), text.end(), bar, -1), end; next != end;
         ++next)
      arguments.Add(*next);
  } else {
    report.set_message(text);
  }
  Redactor().redact(report);
  std::string joined = report.message();
  for (int i = 0; i < arguments.size(); ++i) joined += (i > 0 ? " ¦ " : "") + arguments[i];
  return joined;
}

TEST(Lines, LoseTheirSecretsAndNothingElse) {
  ASSERT_GE(lines().size(), 150U);
  for (const auto& [is_command, given, expected] : lines()) {
    EXPECT_EQ(masked(given, is_command), expected);
    EXPECT_EQ(masked(expected, is_command), expected) << "a second masking changed it";
  }
}

rc::Gen<std::string> debris() {
  const auto piece = rc::gen::element<std::string>(
      "password", "credentials", "secret", "Authorization", "Cookie", "--token", "privateKey", "=",
      ":", ": ", " = ", " ", "\"", "'", "\\\"", "{", "[", "(", "Login(", "<password>", "Bearer ",
      "Basic ", "https://app:", "@", "-u ", "mysql -p", "IDENTIFIED BY ", "value=", "Invalid ",
      "-----BEGIN PRIVATE KEY-----", "\n", ",", "&", "%3A", "curl ", "<<", "AUTH ");
  return rc::gen::map(rc::gen::scale(0.15, rc::gen::container<std::vector<std::string>>(piece)),
                      [](const auto& pieces) {
                        std::string text;
                        for (const std::string& each : pieces) text += each;
                        return text;
                      });
}

// The scan itself is asked, since masking would also find the secret as a copy of itself.
RC_GTEST_PROP(Lines, NoRuleHidesASecretFromAnother, ()) {
  using redaction::Syntax;
  const std::string secret = "Fk1eFk2eFk3eFk4eFk5e";
  const std::string before = *debris();
  const std::string after = *debris();
  for (const std::string form :
       {"-----BEGIN PRIVATE KEY-----\n%\n-----END PRIVATE KEY-----", "password: %", "token=%",
        R"("apiKey":"%")", "Authorization: Basic %", "Bearer %", "ghp_%", "--secret %",
        "amqp://app:%@mq", "<password>%</password>", "IDENTIFIED BY '%'", "curl -u app:% h",
        R"(name="password" value="%")", "(db.password,%)"}) {
    const std::string text =
        fmt::format("{} {} {}", before, replaced(form, "%", secret.c_str()), after);
    const char* start = text.data() + text.find(secret);
    for (const Syntax syntax : {Syntax::kProse, Syntax::kCommandLine, Syntax::kArgument}) {
      const auto covers = [&](const redaction::Finding& each) {
        return each.value.begin() <= start && each.value.end() >= start + secret.size();
      };
      RC_LOG() << text << '\n';
      RC_ASSERT(std::ranges::any_of(redaction::scan(text, syntax), covers));
    }
  }
}

RC_GTEST_PROP(Lines, KeepNoSecretWhateverComesBefore, ()) {
  const std::string before = *debris() + '\n';
  for (const auto& [is_command, given, expected] : lines()) {
    if (is_command || expected.find("Fake") != std::string::npos) continue;
    RC_LOG() << before << given << '\n';
    RC_ASSERT(masked(before + given, false).find("Fake") == std::string::npos);
  }
}

// A scan that is not linear would take hours, and so pass the limit that CTest sets.
TEST(Lines, RepeatedForAMegabyteAreStillMasked) {
  for (const char* piece :
       {"password=",     "password=\"a",   "secret={",         "(db.token,",
        "<password>",    "Cookie: a ",     "{token=a b ",      "-----BEGIN PRIVATE KEY-----",
        "a://b:",        "--token ",       "key=token value=", "mysql ",
        "Bearer a1",     "-u a:",          "curl -ba=",        "a%3A%2F%2Fb%253A",
        "%5Btoken%5D=&", "SETUSER a >",    "\"AUTH\" ",        "\"token\" ",
        "{token,<<\"",   "token\";s:1:\"", "\"auth\":\"",      "stats auth "}) {
    std::string text;
    while (text.size() < (1 << 20)) text += piece;
    EXPECT_TRUE(masked(text + "\npassword=Fake1pw", false).ends_with("***")) << piece;
  }
}

}  // namespace
}  // namespace epitaph
