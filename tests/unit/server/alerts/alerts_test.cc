#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "schema/text/text.h"
#include "server/alerts/formats.h"
#include "server/alerts/settings.h"

namespace epitaph {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kFile = R"(destinations:
  chat:
    slack: https://chat.example.com/T0/S3CR3T
  logs:
    otlp: http://collector:4318/otlp/?key=S3CR3T
    headers:
      Authorization: Bearer S3CR3T
    burst: 3
routes:
  - to: [chat, logs]
    query: service:checkout -kind:snapshot
    spike_window: 10m
)";

std::string described(const std::string& file) {
  const auto settings = parse_alerts(file);
  if (!settings) return settings.error().message;
  std::string text;
  for (const Route& route : settings->routes) {
    const Destination& to = route.destination;
    text += fmt::format("{} {} {} {} {} {}\n", to.name, to.url, to.burst, route.query,
                        route.events.size(), route.spike_window_us / kSecondUs);
  }
  return text;
}

std::string with(const char* before, const char* after) {
  return absl::StrReplaceAll(kFile, {{before, after}});
}

TEST(AlertsFile, IsReadHoweverItWasSaved) {
  std::string utf16 = "\xff\xfe";
  for (const char c : kFile) (utf16 += c) += '\0';
  for (const std::string& file :
       {kFile, "\xef\xbb\xbf" + kFile, utf16, with("\n", "\r\n"), with("\n", "  # note\n\n"),
        with("\n", " \t\n"), with(": ", ":\t"), "---\n" + kFile + "---\n"}) {
    EXPECT_EQ(described(file),
              "chat https://chat.example.com/T0/S3CR3T 10 service:checkout -kind:snapshot 7 600\n"
              "logs http://collector:4318/otlp/v1/logs?key=S3CR3T 3 service:checkout "
              "-kind:snapshot 8 600\n")
        << file;
  }
}

TEST(AlertsFile, AMistakeGetsItsLineAndItsFix) {
  const struct {
    const char* before;
    const char* after;
    int line;
    const char* fix;
  } cases[] = {
      {"routes", "route", 9, "Did you mean 'routes'?"},
      {"    slack", "\tslack", 3, "Indent with spaces"},
      {"chat:\n    slack:", "chat:", 2, "with these keys: webhook, slack"},
      {"slack: https://", "slack: ", 3, "starts with http://"},
      {"slack:", "sentry:", 3, "https://KEY@HOST/PROJECT"},
      {"  logs:\n", "", 2, "exactly one"},
      {"  logs:", "  chat:", 4, "also on line 2"},
      {"burst: 3", "burst: 2.5", 8, "a number"},
      {"burst: 3", "burst:", 8, "missing"},
      {"      Auth", "    Auth", 7, "is not a key of a destination"},
      {"Bearer S3CR3T", R"("S3CR3T\r\nHost: a")", 7, "one line"},
      {"Bearer S3CR3T", "${EPITAPH_UNSET}", 7, "no EPITAPH_UNSET"},
      {"[chat, logs]", "[chat, log]", 10, "Did you mean 'logs'?"},
      {"[chat, logs]", "chat, logs", 10, "in brackets"},
      {"[chat, logs]", "chat", 4, "Add '- to: logs'"},
      {"[chat, logs]", "https://chat.example.com/S3CR3T", 10, "Use one of: chat, logs"},
      {"[chat, logs]", "[chat, logs", 10, "close each bracket"},
      {"  - to", "    to", 10, "with a dash"},
      {"service:checkout", "servce:checkout", 11, "Did you mean 'service'?"},
      {"service:checkout", "team:payments", 11, "'@team:...'"},
      {"service:checkout", "@team:payments", 11, "in quotes"},
      {"service:checkout", "service: checkout", 11, "no space after its colon"},
      {"service:checkout", "\u201Cservice:checkout\u201D", 11, "typographic"},
      {"service:checkout", "\u2018@team:payments\u2019", 11, "typographic"},
      {"service:checkout", "service:checkout|payments", 11, "as in service:a,b"},
      {"routes:", "query: a\nroutes:", 9, "Indent it"},
      {"slack: https://", "slack:https://", 3, "a space after the colon"},
      {"service:checkout", "!service:checkout", 11, "in quotes"},
      {"service:checkout", "\"service:checkout", 11, "in quotes"},
      {"service:checkout", "caf\xe9", 11, "UTF-8"},
      {"kind:snapshot", "kind:snapshots", 11, "did you mean 'snapshot'?"},
      {"10m", "10", 12, "with its unit"},
      {"spike_window: 10m", "events: [new]", 12, "group.new"},
      {"spike_window: 10m", "events: [report]", 12, "Remove 'report'"},
      {"routes:", "---\nroutes:", 9, "Remove the ---"},
  };
  for (const auto& [before, after, line, fix] : cases) {
    EXPECT_THAT(described(with(before, after)), AllOf(StartsWith(fmt::format("line {}: ", line)),
                                                      HasSubstr(fix), Not(HasSubstr("S3CR3T"))))
        << after;
  }
  EXPECT_THAT(described("# nothing yet\n"), StartsWith("line 1: the file needs"));
  EXPECT_THAT(described(std::string(100'000, '[')), HasSubstr("brackets"));
}

TEST(AlertsFile, NoSlipOfTheHandPutsASecretInTheMessage) {
  EXPECT_TRUE(rc::check([] {
    std::string file = kFile;
    for (int slips = *rc::gen::inRange(1, 4); slips > 0; --slips) {
      const size_t at = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, file.size()));
      file.replace(at, *rc::gen::inRange<size_t>(0, 12),
                   *rc::gen::element<std::string>("", " ", "\n", ": ", "- ", "\"", "{", "\n    "));
    }
    const auto settings = parse_alerts(file);
    const std::string said = settings ? "line " : settings.error().message;
    RC_ASSERT(said.starts_with("line ") && said.find("S3CR3T") == said.npos);
  }));
}

TEST(Events, ComeBackFromTheOutboxAsTheyWent) {
  EXPECT_TRUE(rc::check([](const std::string& bytes, uint32_t number) {
    const std::string text = valid_utf8(bytes);
    const Event event{.type = static_cast<EventType>(number % kEventNames.size()),
                      .time_us = int64_t{number} + 1,
                      .summary = "a" + text,
                      .pod = text,
                      .crashes = number};
    const Event read = event_from_json(to_json(event));
    RC_ASSERT(read.pod == text && to_json(read) == to_json(event));
  }));
}

TEST(Sentry, OnlyLimitsOnErrorsAskForAPause) {
  EXPECT_EQ(sentry_pause("").count(), 0);
  EXPECT_EQ(sentry_pause("60:transaction:key, x::org, -5::org").count(), 0);
  EXPECT_EQ(sentry_pause("2700:default;error;security:organization, 60::key").count(), 2700);
  EXPECT_EQ(sentry_pause("1.5::key").count(), 2);
}

}  // namespace
}  // namespace epitaph
