#include "server/operation/server.h"

#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <condition_variable>
#include <csignal>
#include <thread>

#include "schema/base/files.h"
#include "server/http/http_server.h"
#include "server/operation/database.h"
#include "server/operation/debuginfod.h"
#include "server/operation/metrics.h"
#include "server/operation/webhook.h"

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
    // Metrics are counts alone, with no text from any report.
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

Result<Tokens> load_tokens(const std::string& path) {
  if (path.empty()) return Tokens();
  const auto text = read_file(path, 1 << 20);
  if (!text) return text.error();
  auto tokens = Tokens::parse(*text);
  if (!tokens) return failure("{}: {}", path, tokens.error().message);
  return tokens;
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
  const auto tokens = load_tokens(options.tokens_file);
  if (!tokens) return tokens.error();
  // An upgrade may be long, and may be ended at any point.
  std::stop_source stopping;
  sigset_t blocked;
  pthread_sigmask(SIG_UNBLOCK, &ending, &blocked);
  const auto store =
      Store::open(connector_for(options.database, stopping.get_token()), logged_progress());
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  if (!store) return store.error();
  Service service(**store, {*tokens, !options.webhook.empty(), options.reports_per_second});
  MeteredApi api(service, **store);

  if (auto& address = addresses->metrics) {
    const auto port = api.expose(*address);
    if (!port) return port.error();
    address->port = *port;
    spdlog::info("metrics at http://{}/metrics", address->text());
  }
  const auto rpc = RpcServer::start(api, *addresses->rpc, options.tls);
  if (!rpc) return rpc.error();
  addresses->rpc->port = (*rpc)->port();
  service.set_listen_address(addresses->rpc->text());
  std::unique_ptr<HttpServer> http;
  if (auto& address = addresses->http) {
    auto started = HttpServer::start(api, *tokens,
                                     {address->host, address->port, options.tls.certificate,
                                      options.tls.key, options.tls.client_ca, options.http_hosts});
    if (!started) return started.error();
    http = std::move(*started);
    address->port = http->port();
    spdlog::info("dashboard at http{}://{}/", options.tls.certificate.empty() ? "" : "s",
                 address->text());
  }
  const auto chores = start_chores(options, **store, service, api);
  spdlog::info("listening on {}", addresses->rpc->text());

  int signal = 0;
  sigwait(&ending, &signal);
  spdlog::info("stopping");
  stopping.request_stop();
  return {};
}

}  // namespace epitaph
