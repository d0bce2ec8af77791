#include <CLI/CLI.hpp>

#include "handler/spool/state_directory.h"
#include "schema/text/text.h"
#include "server/operation/database.h"
#include "server/operation/server.h"
#include "server/query/times.h"

namespace epitaph {
namespace {

constexpr const char* kExamples = R"(Examples:
  epitaph-server --db crashes.db --http 127.0.0.1:7451
  epitaph-server --db crashes.db --listen 0.0.0.0:7450 --tokens tokens.txt \
                 --tls-cert server.pem --tls-key server.key --retain-age 90d --retain-size 20GB
  epitaph-server --db crashes.db --url https://crashes.example.com --alerts alerts.yml
  epitaph-server --db crashes.db --backup monday.db
  epitaph-server --db postgresql://epitaph@db/crashes --restore crashes.db
)";

std::string check_url(const std::string& url) {
  return url.starts_with("http://") || url.starts_with("https://")
             ? ""
             : "it must start with http:// or https://";
}

std::string check_link(const std::string& url) {
  const bool is_plain = for_terminal(url) == url && url.find_first_of(" ?#@|<>") == url.npos;
  return is_plain && !url.ends_with("://") ? ""
                                           : "it must look like https://HOST or https://HOST/PATH";
}

std::string to_microseconds(std::string& duration) {
  const auto microseconds = parse_duration(duration);
  if (!microseconds) return "a duration looks like 12h or 90d";
  duration = std::to_string(*microseconds);
  return "";
}

void declare_flags(CLI::App& app, ServerOptions& options) {
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return app.add_option(name, value, help)->type_name(type);
  };
  add("--db", options.database, "FILE|URL",
      "A SQLite file or a postgresql:// URL (default: reports.db in EPITAPH_DIR)")
      ->envname("EPITAPH_DB");
  add("--listen", options.listen, "HOST:PORT", "Where to serve gRPC (default: 127.0.0.1:7450)");
  add("--http", options.http, "HOST:PORT", "Where to serve the dashboard and the JSON API");
  add("--http-host", options.http_hosts, "NAME", "A further name by which browsers reach it");
  add("--metrics", options.metrics, "HOST:PORT", "Where to serve /metrics for Prometheus");
  add("--tokens", options.tokens_file, "FILE",
      "Lines of SCOPE[,SCOPE] TOKEN; the scopes are ingest, read, symbols and admin");
  auto* certificate =
      add("--tls-cert", options.tls.certificate, "FILE", "The server's certificate");
  auto* key = add("--tls-key", options.tls.key, "FILE", "Its private key")->needs(certificate);
  certificate->needs(key);
  add("--tls-client-ca", options.tls.client_ca, "FILE", "Demand a client certificate from this CA")
      ->needs(certificate);
  app.add_flag("--behind-tls-proxy", options.behind_proxy, "Go without TLS, which a proxy ends");
  add("--max-rate", options.reports_per_second, "N",
      "Reports a second before uploaders must wait (default: 20000; 0 for no limit)")
      ->check(CLI::Range(0.0, 1e9).description(""));
  add("--retain-age", options.retention.max_age_us, "DURATION",
      "Drop reports older than this, such as 90d")
      ->transform(CLI::Validator(to_microseconds, ""));
  add("--retain-size", options.retention.max_bytes, "SIZE",
      "Drop the oldest reports past this size, such as 20GB")
      ->transform(CLI::AsSizeValue(true).description(""));
  add("--retain-symbols", options.retention.max_debug_file_bytes, "SIZE",
      "Drop the least recently used debug files past this size")
      ->transform(CLI::AsSizeValue(true).description(""));
  add("--url", options.url, "URL", "Where people open the dashboard, for the links in alerts")
      ->check(check_url)
      ->check(check_link);
  add("--alerts", options.alerts_file, "FILE", "Destinations for alerts, and routes to them");
  add("--webhook", options.webhook, "URL", "POST every alert here, with no file")
      ->envname("EPITAPH_WEBHOOK")
      ->check(check_url);
  add("--debuginfod", options.debuginfod, "URL", "Ask this server for missing debug files")
      ->check(check_url);
}

Result<> run(ServerOptions& options, const std::string& backup, const std::string& restore) {
  if (options.database.empty()) {
    const std::string directory = default_state_directory();
    if (auto made = make_state_directory(directory); !made) return made;
    options.database = directory + "/reports.db";
  }
  if (backup.empty() && restore.empty()) return run_server(options);
  Result<> copied = backup.empty() ? copy_database(restore, options.database)
                                   : copy_database(options.database, backup);
  if (copied) fmt::print("The database is {}\n", backup.empty() ? "restored" : "backed up");
  return copied;
}

}  // namespace
}  // namespace epitaph

int main(int argc, char** argv) {
  CLI::App app("Receives crash reports, groups them and answers queries.", "epitaph-server");
  app.footer(epitaph::kExamples);
  app.set_version_flag("--version", "epitaph-server " EPITAPH_VERSION);
  epitaph::ServerOptions options;
  epitaph::declare_flags(app, options);
  std::string backup;
  std::string restore;
  const auto named = [](const std::string& value) { return value.empty() ? "it is empty" : ""; };
  app.add_option("--backup", backup,
                 "Copy the database, even while it is served, to a new one; then exit")
      ->type_name("FILE|URL")
      ->check(named);
  app.add_option("--restore", restore, "Fill a new database from this one; then exit")
      ->type_name("FILE|URL")
      ->check(named)
      ->excludes("--backup");
  bool check = false;
  bool test = false;
  app.add_flag("--check-alerts", check, "Check the file of alerts, list its routes, and exit");
  app.add_flag("--test-alerts", test, "Send a test event to each destination, and exit");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const auto result =
      check || test ? epitaph::check_alerts(options, test) : epitaph::run(options, backup, restore);
  if (!result)
    fmt::print(stderr, "epitaph-server: {}\n", epitaph::for_terminal(result.error().message));
  return result ? 0 : 1;
}
