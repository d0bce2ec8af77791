#include "server/operation/server.h"

#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <condition_variable>
#include <csignal>
#include <thread>

#include "server/http/http_server.h"
#include "server/http/site.h"
#include "server/operation/database.h"
#include "server/operation/debuginfod.h"
#include "server/operation/metrics.h"
#include "server/operation/webhook.h"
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

// Does the chore now and after each pause, until the thread is destroyed.
std::jthread repeat(std::chrono::milliseconds pause,
                    std::function<void(const std::stop_token&)> chore) {
  return std::jthread([pause, chore = std::move(chore)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    for (std::unique_lock lock(mutex); !stop.stop_requested();) {
      chore(stop);
      never.wait_for(lock, stop, pause, [] { return false; });
    }
  });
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
  if (!options.webhook.empty()) {
    chores.push_back(
        repeat(500ms, [&](const auto& stop) { deliver_events(store, options.webhook, stop); }));
  }
  if (!options.debuginfod.empty()) {
    chores.push_back(repeat(1s, [client = DebuginfodClient(store, service, options.debuginfod)](
                                    const auto& stop) mutable { client.fetch_missing(stop); }));
  }
  return chores;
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
  Service service(**store, {tokens, !options.webhook.empty(), options.reports_per_second});
  MeteredApi api(service, **store);

  const auto listeners = open_listeners(*addresses);
  if (!listeners) return listeners.error();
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
    const http::Site site(api, tokens, address->host, options.http_hosts);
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

}  // namespace epitaph
