#include "server/operation/server.h"

#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "schema/base/files.h"
#include "schema/text/text.h"
#include "server/http/http_server.h"
#include "server/http/site.h"
#include "server/operation/alerting.h"
#include "server/operation/database.h"
#include "server/operation/debuginfod.h"
#include "server/operation/metrics.h"
#include "server/operation/repeat.h"
#include "server/rpc/rpc_server.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr uint16_t kDefaultHttpPort = 7451;
constexpr uint16_t kDefaultMetricsPort = 7452;

struct Addresses {
  std::optional<NetworkAddress> rpc;
  std::optional<NetworkAddress> http;
  std::optional<NetworkAddress> metrics;
};

Result<Addresses> safe_addresses(const ServerOptions& options) {
  Addresses addresses;
  for (auto [text, port, address] :
       {std::tuple(&options.listen, kDefaultServerPort, &addresses.rpc),
        std::tuple(&options.http, kDefaultHttpPort, &addresses.http),
        std::tuple(&options.metrics, kDefaultMetricsPort, &addresses.metrics)}) {
    if (text->empty() && address != &addresses.rpc) continue;
    const auto parsed = NetworkAddress::parse(*text, port);
    if (!parsed) return parsed.error();
    *address = *parsed;
    // Metrics are counts, with no text but the names of services and releases.
    if (parsed->is_loopback() || address == &addresses.metrics) continue;
    if (options.tokens_file.empty()) {
      return failure("{} is not a loopback address, so it needs --tokens", parsed->text());
    }
    if (options.tls.certificate.empty() && !options.behind_proxy) {
      return failure(
          "{} is not a loopback address, so it needs --tls-cert and --tls-key, or else "
          "--behind-tls-proxy",
          parsed->text());
    }
  }
  return addresses;
}

struct Listeners {
  std::unique_ptr<Listener> rpc;
  std::unique_ptr<Listener> http;
  std::unique_ptr<Listener> metrics;
};

// Fills in the ports that were left to the kernel. No port can use up the descriptors of another,
// or those of the database.
Result<Listeners> open_listeners(Addresses& addresses) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  Listeners listeners;
  for (auto [address, listener, share, most] :
       {std::tuple(&addresses.rpc, &listeners.rpc, 2, 10'000),
        std::tuple(&addresses.http, &listeners.http, 4, 512),
        std::tuple(&addresses.metrics, &listeners.metrics, 16, 512)}) {
    if (!*address) continue;
    NetworkAddress local = **address;
    // To gRPC's users, this means IPv6 too.
    if (address == &addresses.rpc && local.host == "0.0.0.0") local.host = "::";
    auto opened = Listener::open(local, std::min<size_t>(files.rlim_cur / share, most));
    if (!opened)
      return failure("cannot listen on {}: {}", (*address)->text(), opened.error().message);
    (*address)->port = (*opened)->port();
    *listener = std::move(*opened);
  }
  return listeners;
}

// Says how far an upgrade has come, every few seconds.
MigrationProgress logged_progress() {
  return [next = Deadline::after({})](uint64_t moved, uint64_t total) mutable {
    if (!next.passed() && moved < total) return;
    spdlog::info("upgrading the database: {} of {} reports", moved, total);
    next = Deadline::after(2s);
  };
}

std::vector<std::jthread> start_chores(const ServerOptions& options, Store& store, Service& service,
                                       MeteredApi& api) {
  std::vector<std::jthread> chores;
  if (options.retention.has_limit()) {
    chores.push_back(repeat(30s, [&](const std::stop_token& stop) {
      Dropped dropped;
      const Status applied = apply_retention(store, options.retention, stop, dropped);
      api.count_expired(dropped.reports);
      if (dropped.debug_files)
        spdlog::info("retention removed {} debug files", dropped.debug_files);
      if (dropped.reports) spdlog::info("retention dropped {} reports", dropped.reports);
      if (!applied) spdlog::error("retention failed: {}", applied.message);
    }));
  }
  chores.push_back(repeat(10min, [&](const std::stop_token& stop) {
    const Status forgotten = forget_old_coverage(store, stop);
    if (!forgotten) spdlog::error("cannot drop old heartbeats: {}", forgotten.message);
  }));
  if (!options.debuginfod.empty()) {
    chores.push_back(repeat(1s, [client = DebuginfodClient(store, service, options.debuginfod)](
                                    const auto& stop) mutable { client.fetch_missing(stop); }));
  }
  return chores;
}

bool has_alerts(const ServerOptions& options) {
  return !options.alerts_file.empty() || !options.webhook.empty();
}

Result<AlertSettings> alert_settings(const ServerOptions& options, const std::string& file,
                                     const std::string& dashboard) {
  auto settings = options.alerts_file.empty() ? AlertSettings() : parse_alerts(file);
  if (!settings) return settings;
  if (!options.webhook.empty()) {
    if (auto added = add_webhook(*settings, options.webhook); !added) return added.error();
  }
  settings->dashboard = dashboard.substr(0, dashboard.find_last_not_of('/') + 1);
  return settings;
}

// For links. An address that stands for all of the host's names none.
std::string dashboard_url(const ServerOptions& options, const std::optional<NetworkAddress>& http) {
  if (!options.url.empty() || !http || http->host == "0.0.0.0" || http->host == "::")
    return options.url;
  return fmt::format("http{}://{}", options.tls.certificate.empty() ? "" : "s", http->text());
}

// A link must open. With tokens and no list of names, every name does.
std::vector<std::string> dashboard_names(const ServerOptions& options) {
  std::vector<std::string> names = options.http_hosts;
  if (!options.url.empty() && (options.tokens_file.empty() || !names.empty())) {
    const std::string rest = options.url.substr(options.url.find("://") + 3);
    names.push_back(rest.substr(0, rest.find('/')));
  }
  return names;
}

Result<> start_alerts(const ServerOptions& options, const std::string& dashboard,
                      Credentials& credentials, Alerting& alerting) {
  if (!has_alerts(options)) return {};
  if (dashboard.empty())
    spdlog::warn("alerts have no links: give the dashboard's address in --url");
  const auto apply = [&options, &alerting, dashboard](const std::string& file) -> Result<> {
    auto settings = alert_settings(options, file, dashboard);
    if (!settings) return settings.error();
    alerting.start(std::move(*settings));
    return {};
  };
  return options.alerts_file.empty() ? apply("") : credentials.follow(options.alerts_file, apply);
}

// Returns the signals that end the server, which it blocks in all threads to come.
sigset_t prepare_process() {
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGTERM);
  sigaddset(&ending, SIGINT);
  pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Each further arena holds on to memory of its own.
  mallopt(M_ARENA_MAX, 4);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("server"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
  return ending;
}

}  // namespace

Result<> run_server(const ServerOptions& options) {
  const sigset_t ending = prepare_process();
  auto addresses = safe_addresses(options);
  if (!addresses) return addresses.error();
  const auto credentials = Credentials::load(options.tokens_file, options.tls);
  if (!credentials) return credentials.error();
  const Tokens& tokens = (*credentials)->tokens();
  const Certificates& certificates = (*credentials)->certificates();
  // An upgrade may be long, and may be ended at any point.
  std::stop_source stopping;
  sigset_t blocked;
  pthread_sigmask(SIG_UNBLOCK, &ending, &blocked);
  const auto store =
      Store::open(connector_for(options.database, stopping.get_token()), logged_progress());
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  if (!store) return store.error();
  Service service(**store, {tokens, has_alerts(options), options.reports_per_second});
  MeteredApi api(service, **store);

  const auto listeners = open_listeners(*addresses);
  if (!listeners) return listeners.error();
  Alerting alerting(**store, std::bind_front(&MeteredApi::count_events, &api));
  const std::string dashboard = dashboard_url(options, addresses->http);
  if (auto started = start_alerts(options, dashboard, **credentials, alerting); !started)
    return started;
  const Certificates no_tls;
  std::optional<HttpServer> metrics;
  if (const auto& address = addresses->metrics) {
    metrics.emplace(std::bind_front(&MeteredApi::scrape, &api), *listeners->metrics, no_tls);
    spdlog::info("metrics at http://{}/metrics", address->text());
  }
  service.set_listen_address(addresses->rpc->text());
  const auto rpc = RpcServer::start(api, *listeners->rpc, certificates);
  if (!rpc) return rpc.error();
  std::optional<HttpServer> http;
  if (const auto& address = addresses->http) {
    const http::Site site(api, tokens, address->host, dashboard_names(options));
    http.emplace(std::bind_front(&http::Site::answer, site), *listeners->http, certificates);
    spdlog::info("dashboard at http{}://{}/", certificates.current() ? "s" : "", address->text());
  }
  const std::jthread renewal = repeat(1s, [&](const auto&) { (*credentials)->refresh(); });
  const auto chores = start_chores(options, **store, service, api);
  spdlog::info("listening on {}", addresses->rpc->text());

  int signal = 0;
  sigwait(&ending, &signal);
  spdlog::info("stopping");
  stopping.request_stop();
  return {};
}

Result<> check_alerts(const ServerOptions& options, bool send) {
  if (!has_alerts(options)) return failure("name the file with --alerts, or a URL with --webhook");
  const auto file =
      options.alerts_file.empty() ? std::string() : read_file(options.alerts_file, 4 << 20);
  if (!file) return file.error();
  const auto settings = alert_settings(options, *file, options.url);
  if (!settings) return failure("{}: {}", options.alerts_file, settings.error().message);
  if (!send) {
    for (const Route& route : settings->routes) {
      std::vector<std::string_view> events;
      events.reserve(route.events.size());
      for (const EventType type : route.events) events.push_back(name_of(type));
      fmt::print("{} gets, of {}: {}\n", route.destination.name,
                 route.query.empty() ? "everything" : for_terminal(route.query),
                 fmt::join(events, ", "));
    }
    return {};
  }
  bool all_took_it = true;
  for (const Destination& destination : settings->destinations) {
    const Result<> sent = send_test_event(destination, settings->dashboard);
    fmt::print("{:6}  {}{}\n", sent ? "ok" : "FAILED", destination.name,
               sent ? "" : ": " + sent.error().message);
    all_took_it &= static_cast<bool>(sent);
  }
  std::fflush(stdout);
  return all_took_it ? Result<>() : failure("not every destination took the test event");
}

}  // namespace epitaph
