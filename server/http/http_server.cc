#include "server/http/http_server.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <optional>
#include <thread>
#include <utility>

#include "server/http/site.h"

namespace epitaph {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace wire = beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Message = wire::request<wire::string_body>;

constexpr size_t kMaxHeaderBytes = size_t{32} << 10;
constexpr size_t kMaxBodyBytes = size_t{1} << 20;
constexpr size_t kMaxConnections = 512;
constexpr size_t kWorkers = 4;
// Each is for a whole message, so sending a byte now and then does not hold a connection.
constexpr std::chrono::seconds kReadTime{10};
constexpr std::chrono::seconds kWriteTime{60};

auto into(error_code& error) { return asio::redirect_error(asio::use_awaitable, error); }

http::Response answer(const http::Site& site, Message& message) {
  http::Request request{.method = message.method_string(),
                        .host = message[wire::field::host],
                        .origin = message[wire::field::origin],
                        .fetch_site = message["Sec-Fetch-Site"],
                        .authorization = message[wire::field::authorization],
                        .accepts_gzip = message[wire::field::accept_encoding].contains("gzip"),
                        .body = std::move(message.body())};
  http::read_target(message.target(), request);
  return site.answer(request);
}

// Nothing when the peer has gone or is too slow: it would not read an answer.
std::optional<http::Response> refusal(const error_code& error) {
  if (error == wire::error::header_limit)
    return http::error_response(431, "the headers pass 32 KiB");
  if (error == wire::error::body_limit) return http::error_response(413, "the body passes 1 MiB");
  if (error == wire::error::end_of_stream || error == wire::error::partial_message ||
      error.category() != make_error_code(wire::error::bad_method).category()) {
    return std::nullopt;
  }
  return http::error_response(400, "this is not an HTTP/1.1 request: " + error.message());
}

wire::response<wire::string_body> on_the_wire(http::Response response, bool keep_alive, bool head) {
  http::add_security_headers(response);
  wire::response<wire::string_body> message;
  message.result(response.status);
  message.set(wire::field::content_type, response.type);
  for (const auto& [name, value] : response.headers) message.set(name, value);
  message.keep_alive(keep_alive);
  message.content_length(response.body.size());
  if (!head) message.body() = std::move(response.body);
  return message;
}

Result<asio::ssl::context> tls_context(const HttpOptions& options) {
  asio::ssl::context context(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  const std::string* file = &options.certificate_file;
  try {
    context.use_certificate_chain_file(*file);
    context.use_private_key_file(*(file = &options.key_file), asio::ssl::context::pem);
    if (!options.client_ca_file.empty()) {
      context.load_verify_file(*(file = &options.client_ca_file));
      context.set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
      // OpenSSL refuses to resume a verified session without this.
      const unsigned char name = 1;
      SSL_CTX_set_session_id_context(context.native_handle(), &name, sizeof name);
    }
  } catch (const boost::system::system_error& error) {
    return failure("cannot use {} for HTTPS: {}", *file, error.code().message());
  }
  return context;
}

}  // namespace

// One thread moves all bytes. Answers block on the database, so they are made in a pool.
class HttpServer::Listener {
 public:
  Listener(Api& api, const Tokens& tokens, const HttpOptions& options,
           std::optional<asio::ssl::context> tls)
      : site_(api, tokens, options), tls_(std::move(tls)), acceptor_(loop_) {
    const tcp::endpoint endpoint =
        *tcp::resolver(loop_).resolve(options.host, std::to_string(options.port)).begin();
    acceptor_ = tcp::acceptor(loop_, endpoint);
    port_ = acceptor_.local_endpoint().port();
    asio::co_spawn(loop_, accept(), asio::detached);
    thread_ = std::thread([this] { loop_.run(); });
  }

  ~Listener() {
    loop_.stop();
    thread_.join();
    workers_.join();
  }

  uint16_t port() const { return port_; }

 private:
  asio::awaitable<void> accept() {
    for (error_code error;;) {
      if (connections_ < kMaxConnections) {
        tcp::socket socket = co_await acceptor_.async_accept(into(error));
        if (!error) {
          ++connections_;
          asio::co_spawn(loop_, serve(std::move(socket)),
                         [this](const std::exception_ptr&) { --connections_; });
          continue;
        }
      }
      // Out of connections or descriptors. The kernel's queue holds newcomers meanwhile.
      asio::steady_timer pause(loop_, std::chrono::milliseconds(50));
      co_await pause.async_wait(into(error));
    }
  }

  asio::awaitable<void> serve(tcp::socket socket) {
    socket.set_option(tcp::no_delay(true));
    beast::tcp_stream stream(std::move(socket));
    if (tls_) {
      asio::ssl::stream<beast::tcp_stream&> secured(stream, *tls_);
      stream.expires_after(kReadTime);
      co_await secured.async_handshake(asio::ssl::stream_base::server, asio::use_awaitable);
      co_await converse(secured, stream);
    } else {
      co_await converse(stream, stream);
    }
    // Closing with bytes unread resets the connection, and the peer may lose the last answer.
    stream.socket().shutdown(tcp::socket::shutdown_send);
    stream.expires_after(kReadTime);
    std::string unread(kMaxHeaderBytes, '\0');
    for (error_code error; !error;)
      co_await stream.async_read_some(asio::buffer(unread), into(error));
  }

  asio::awaitable<http::Response> answer_later(Message& message) {
    co_return answer(site_, message);
  }

  template <typename Stream>
  asio::awaitable<void> converse(Stream& stream, beast::tcp_stream& timed) {
    beast::flat_buffer buffer;
    for (bool keep_alive = true; keep_alive;) {
      wire::request_parser<wire::string_body> parser;
      parser.header_limit(kMaxHeaderBytes);
      parser.body_limit(kMaxBodyBytes);
      error_code error;
      timed.expires_after(kReadTime);
      co_await wire::async_read(stream, buffer, parser, into(error));

      std::optional<http::Response> response;
      if (error) {
        response = refusal(error);
      } else {
        response =
            co_await asio::co_spawn(workers_, answer_later(parser.get()), asio::use_awaitable);
      }
      if (!response) break;
      keep_alive = !error && parser.get().keep_alive();
      auto message =
          on_the_wire(std::move(*response), keep_alive, parser.get().method() == wire::verb::head);
      timed.expires_after(kWriteTime);
      co_await wire::async_write(stream, message, asio::use_awaitable);
    }
  }

  http::Site site_;
  std::optional<asio::ssl::context> tls_;
  size_t connections_ = 0;
  uint16_t port_ = 0;
  asio::io_context loop_{1};
  asio::thread_pool workers_{kWorkers};
  tcp::acceptor acceptor_;
  std::thread thread_;
};

HttpServer::HttpServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}

HttpServer::~HttpServer() = default;

uint16_t HttpServer::port() const { return listener_->port(); }

Result<std::unique_ptr<HttpServer>> HttpServer::start(Api& api, const Tokens& tokens,
                                                      const HttpOptions& options) {
  std::optional<asio::ssl::context> tls;
  if (!options.certificate_file.empty()) {
    auto context = tls_context(options);
    if (!context) return context.error();
    tls = std::move(*context);
  }
  try {
    return std::unique_ptr<HttpServer>(
        new HttpServer(std::make_unique<Listener>(api, tokens, options, std::move(tls))));
  } catch (const boost::system::system_error& error) {
    return failure("cannot serve HTTP on {}:{}: {}", options.host, options.port,
                   error.code().message());
  }
}

}  // namespace epitaph
