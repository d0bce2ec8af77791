#include "schema/redact/redact.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <regex>

#include "schema/text/text.h"
#include "tests/support/report_text.h"

namespace epitaph {
namespace {

using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

v1::Report redacted(v1::Report report) {
  Redactor().redact(report);
  return report;
}

Words arguments(const Words& words) {
  v1::Report report;
  report.mutable_process()->mutable_arguments()->Add(words.begin(), words.end());
  report = redacted(report);
  return {report.process().arguments().begin(), report.process().arguments().end()};
}

std::string message(const std::string& text) {
  v1::Report report;
  report.set_message(text);
  return redacted(report).message();
}

TEST(Redact, MasksArguments) {
  const std::pair<const char*, const char*> cases[] = {
      {"-Dx.password=two words", "-Dx.password=***"},
      {"-Djavax.net.ssl.keyStorePassword=changeit", "-Djavax.net.ssl.keyStorePassword=***"},
      {"-Ddb.password.prod=s3", "-Ddb.password.prod=***"},
      {"-Dpass=s3", "-Dpass=***"},
      {"--api-key=k", "--api-key=***"},
      {"PGPASSWORD=s3", "PGPASSWORD=***"},
      {"-Durl=jdbc:postgresql://h/db?user=u&password=a;b&ssl=true",
       "-Durl=jdbc:postgresql://h/db?user=u&password=***&ssl=true"},
      {"jdbc:sqlserver://h;pwd={a;b};x=1", "jdbc:sqlserver://h;pwd={***};x=1"},
      {"jdbc:oracle:thin:scott/tiger@h:1521/db", "jdbc:oracle:thin:scott/***@h:1521/db"},
      {"postgres://u:p@ss/w0rd@h:5432/db", "postgres://u:***@h:5432/db"},
      {"postgres://u:12/p@x;y@h/db?by=a@b", "postgres://u:***@h/db?by=a@b"},
      {"amqp://u:p1@h,amqp://v:p2@i", "amqp://u:***@h,amqp://v:***@i"},
      {"redis://:s3cret@h", "redis://:***@h"},
      {"u:s3cret@tcp(h:3306)/db", "u:***@tcp(h:3306)/db"},
      {"https://0123456789abcdef0123@git.example/r", "https://***@git.example/r"},
      {"https://h/run?code=0123456789abcdefXY&code=404", "https://h/run?code=***&code=404"},
      {"https://h/blob?sv=1&sig=abc%3D", "https://h/blob?sv=1&sig=***"},
      {R"(--json={"db":{"password":"a b"},"n":1})", R"(--json={"db":{"password":"***"},"n":1})"},
      {"Authorization: Bearer abc.def", "Authorization: Bearer ***"},
      {"-javaagent:a.jar=port=1,apiKey=abc", "-javaagent:a.jar=port=1,apiKey=***"},
      {"exec app --token 'a b' -Dsecret=x -v", "exec app --token '***' -Dsecret=*** -v"},
      {"PASSWORD=x exec app", "PASSWORD=***"},
  };
  for (const auto& [given, masked] : cases) EXPECT_EQ(arguments({given}), Words{masked});
  EXPECT_EQ(arguments({"--token", "-x1", "--verbose", "y"}),
            (Words{"--token", "***", "--verbose", "y"}));
}

// In each, % is the secret and | parts the arguments.
TEST(Redact, MasksRealCommandLinesInTheReportAndInHsErr) {
  for (const std::string form : {
           "-Dhttp.proxy=bob:%@proxy:8080",
           "curl|-u|bob:%|https://h",
           "--proxy-user=bob:%",
           "-XX:OnError=curl -u 'bob:%' https://h",
           "/usr/bin/mysql|-uroot|-p%|orders",
           "redis-cli|-h|cache|-a|%",
           "/opt/oracle/bin/sqlplus|-s|scott/%@orders",
           "-passin|pass:%",
           "-H|Authorization: Token %|-v",
           "-H|authorization: bearer %",
           "-H|X-Functions-Key: %",
           "-H|Ocp-Apim-Subscription-Key: %",
           "-Dotel.exporter.otlp.headers=%",
           "scott/%@//h:1521/orcl",
           "https://bob@corp.example:%@h/x",
           "--url=https://hooks.slack.com/%",
           "--slack-webhook-url=%",
           "-Dfs.azure.account.key.shop.blob.core.windows.net=%",
           "--conf|spark.db.password.prod=%",
           R"(-Djson={\"password\":\"%\"})",
           R"(-Djson={"key":"%"})",
           "-Dxml=<password>%</password>",
           "-Dpasswords[0]=%",
           "-DDBPWD=%",
           "-Dadminpass=%",
           "--bindpw|%",
           "-Dencryptionkey=%",
           "--client-key-data=%",
       }) {
    const auto with = [&](const char* secret) {
      return std::regex_replace(form, std::regex("%"), secret);
    };
    const auto split = [](const std::string& text) {
      const std::regex bar("\\|");
      return Words(std::sregex_token_iterator(text.begin(), text.end(), bar, -1), {});
    };
    const auto in_log = [](std::string text) {
      std::ranges::replace(text, '|', ' ');
      return "Command Line: " + text + "\n";
    };
    // Too short to be found as a copy, so each place has to show it.
    EXPECT_EQ(arguments(split(with("Zq9"))), split(with("***")));
    EXPECT_EQ(Redactor().redact_hs_err(in_log(with("Zq9"))), in_log(with("***")));
  }
}

TEST(Redact, MasksAllOfAHeader) {
  EXPECT_EQ(message("Cookie: a=1; sid=abc\nAccept: */*"), "Cookie: ***\nAccept: */*");
  EXPECT_EQ(message(R"(Authorization: Digest username="a", response="abc")"), "Authorization: ***");
  EXPECT_EQ(message(R"({"Authorization": "SSWS abc", "n": 1})"),
            R"({"Authorization": "***", "n": 1})");
  EXPECT_EQ(message("{password => abc }"), "{password => *** }");
}

TEST(Redact, LeavesWhatIsNoSecret) {
  const Words plain = {"-Xmx2g",
                       "-Djavax.net.ssl.keyStore=/etc/ks",
                       "--token-file",
                       "/run/t",
                       "--ask-pass",
                       "--port",
                       "80",
                       "-Dtokenizer=icu",
                       "--author=me",
                       "--bypass=1",
                       "https://h:8080/users/@me",
                       "ssh://git@h:22/r",
                       "--user=1000:1000",
                       "jdbc:postgresql://h:5432/db?user=a@b",
                       "--user=www:www",
                       "--upstream=auth:8080",
                       "/opt/secrets:/opt/lib/a.jar",
                       "nginx:1.2@sha256:0abc",
                       "hdfs/node.example@REALM",
                       "mailto:ops@example.com",
                       "-Dssl.client.key.store=/etc/ks",
                       "-p8080",
                       "jdbc:oracle:thin:@h:1521/db"};
  EXPECT_EQ(arguments(plain), plain);
  for (const char* text :
       {"guarantee(key == other) failed", "token.c:12: Token::next: Assertion failed",
        "lookup key=user:42 missed", "free(): double free detected in tcache 2"}) {
    EXPECT_EQ(message(text), text);
  }
}

TEST(Redact, MasksASecretWhereverElseItAppears) {
  const v1::Report report = redacted(report_from(R"(
    message: "cannot log in with hunter2hunter2" service: "cart"
    process {
      environment { key: "DB_PASSWORD" value: "hunter2hunter2" }
      environment { key: "BROKER" value: "amqp://u:rabbit99@h" }
      environment { key: "MAX_TOKENS" value: "4096" }
      environment { key: "PWD" value: "/srv/cart" }
      environment { key: "JAVA_TOOL_OPTIONS" value: "-Xss1m -Dtoken=abcd -ea" }
      arguments: ["/srv/cart/run", "-prabbit99", "abcd", "abcde", "4096"]
    }
    threads { name: "db-hunter2hunte" registers { name: "rax" value: 0x68327265746e7568 } registers { name: "rbx" value: 1 } }
    annotations { key: "api_key" value: "k" } annotations { key: "cache_key" value: "k" }
    blobs { data: "\000rabbit99\001" })"));
  EXPECT_EQ(report.message(), "cannot log in with ***");
  EXPECT_THAT(report.process().arguments(),
              testing::ElementsAre("/srv/cart/run", "-p***", "***", "abcde", "4096"));
  ASSERT_EQ(report.process().environment().size(), 1U);
  EXPECT_EQ(report.process().environment().at("JAVA_TOOL_OPTIONS"), "-Xss1m -Dtoken=*** -ea");
  EXPECT_EQ(report.threads(0).name(), "db-***");
  ASSERT_EQ(report.threads(0).registers_size(), 1);
  EXPECT_EQ(report.missing(0).what(), "register rax");
  EXPECT_EQ(report.annotations(0).value(), "***");
  EXPECT_EQ(report.annotations(1).value(), "k");
  EXPECT_EQ(report.blobs(0).data(), std::string("\0********\1", 10));
}

TEST(Redact, SeeksNoCopiesOfWhatMayBeNoSecret) {
  const std::string text = "no customer_id in /var/secrets/key.json for postgresql: bad foo";
  v1::Report report = report_from(R"(
    process {
      environment { key: "GOOGLE_APPLICATION_CREDENTIALS" value: "/var/secrets/key.json" }
      environment { key: "POSTGRES_PASSWORD" value: "postgres" }
      arguments: ["--merge-key", "customer_id"]
    })");
  report.set_message(text);
  EXPECT_EQ(redacted(report).message(), text);
}

TEST(Redact, MasksALongSecretThatWasCutShort) {
  const std::string secret = "Fk1e" + std::string(100, 'x');
  v1::Report report;
  (*report.mutable_process()->mutable_environment())["API_TOKEN"] = secret;
  report.set_message("refused " + secret.substr(0, 60) + "... (401)");
  EXPECT_EQ(redacted(report).message(), "refused ***... (401)");
}

constexpr const char* kLog = R"(# Problematic frame:
# C  0x00007f0000001000

Command Line: -Dx.password=open sesame -Dy.key=k1 Main --token t0k3n

Native frames: (J=compiled Java code)
j  com.acme.sesame.Main.run()V+4

Registers:
RAX=0x4f53555045525345, RBX=0x00007fa39002a0a0

XMM[8]=0x7420676e6974726f 0x0000000000636261

Register to memory mapping:

RBX=0x00007fa39002a0a0 points into unknown readable memory: 0x0000000000636261 | 61 62 63
RCX=0x000000008b200000 is an oop: java.lang.String
 - string: "heap text
second line"

Top of Stack: (sp=0x00007fa395e9c7a0)
0x00007fa395e9c7a0:   0000000000636261 0000000000000000   abc.............

Instructions: (pc=0x00007f0000001000)
0x00007f0000001000:   61 62 63 00

Stack slot to memory mapping:
stack at sp + 0 slots: 0x0000000000636261 is an unknown value

---------------  P R O C E S S  ---------------

Event: 0.1 Exception <a 'java/sql/SQLException'{0x1}: denied for from-the-env>
jvm_args: -Dx.password=open sesame -Dy.key=k1
java_command: Main --token t0k3n

Environment Variables:
PATH=/bin
USERNAME=someone

END.
)";

TEST(Redact, RemovesMemoryAndSecretsFromHsErr) {
  Redactor redactor;
  v1::Report report =
      report_from(R"(process { environment { key: "SECRET" value: "from-the-env" } })");
  redactor.redact(report);
  const std::string log = redactor.redact_hs_err(kLog);
  for (const char* gone : {"open", " sesame", "k1", "t0k3n", "4f5355", "742067", "636261", "61 62",
                           "abc", "heap text", "second line", "from-the-env", "someone"}) {
    EXPECT_THAT(log, Not(HasSubstr(gone)));
  }
  for (const char* kept :
       {"Command Line: -Dx.password=*** -Dy.key=*** Main --token ***\n", "com.acme.sesame.Main.run",
        "RBX=0x00007fa39002a0a0\n", "is an oop: java.lang.String", "PATH=/bin", "END."}) {
    EXPECT_THAT(log, HasSubstr(kept));
  }
  EXPECT_EQ(Redactor().redact_hs_err(log), log);
}

RC_GTEST_PROP(Redact, APlantedSecretIsFoundNowhere, (const std::string& noise)) {
  const auto letters = rc::gen::elementOf(std::string("abcXYZ019+/_.!$%"));
  const std::string secret = "Q" + *rc::gen::container<std::string>(12, letters);
  const Words planted = *rc::gen::element(Words{"-Dx.password=" + secret}, Words{"--token", secret},
                                          Words{"jdbc:mysql://h/d?password=" + secret + "&a=b"},
                                          Words{"https://u:" + secret + "@h/"},
                                          Words{"app --client-secret " + secret + " -v"});
  v1::Report report;
  report.mutable_process()->mutable_arguments()->Add(planted.begin(), planted.end());
  report.set_message(valid_utf8(noise) + secret + valid_utf8(noise));
  report.add_blobs()->set_data(noise + secret + noise);
  report.add_breadcrumbs()->set_text(secret);
  const std::string bytes = redacted(report).SerializeAsString();
  RC_ASSERT(bytes.find(secret) == std::string::npos);
  RC_ASSERT(report.ParseFromString(bytes));
}

RC_GTEST_PROP(Redact, AnyTextStaysValid, ()) {
  const auto pieces = *rc::gen::container<Words>(rc::gen::element<std::string>(
      "password", "--token", "=", ":", " ", "\"", "'", "{", "}", "\\", "://", "@", "&", "?", "é",
      "日本語日本語", "Bearer ", "\n", "thin", "/", "Cookie", "[", "<", ">", "-u", "mysql", "-p"));
  std::string text;
  for (const std::string& piece : pieces) text += piece;
  for (const std::string& masked :
       {message(text), arguments({text})[0], Redactor().redact_hs_err(text)}) {
    RC_ASSERT(valid_utf8(masked) == masked);
  }
}

}  // namespace
}  // namespace epitaph
