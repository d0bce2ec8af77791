#include "server/http/http_server.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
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
constexpr size_t kWorkers = 4;
// Each is for a whole message, so sending a byte now and then does not hold a connection.
constexpr std::chrono::seconds kReadTime{10};
constexpr std::chrono::seconds kWriteTime{60};

auto into(error_code& error) { return asio::redirect_error(asio::use_awaitable, error); }

http::Response answer(const HttpServer::Handler& handler, Message& message) {
  http::Request request{.method = message.method_string(),
                        .host = message[wire::field::host],
                        .origin = message[wire::field::origin],
                        .fetch_site = message["Sec-Fetch-Site"],
                        .authorization = message[wire::field::authorization],
                        .accepts_gzip = message[wire::field::accept_encoding].contains("gzip"),
                        .body = std::move(message.body())};
  http::read_target(message.target(), request);
  return handler(request);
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

}  // namespace

// One thread moves all bytes. Answers block on the database, so they are made in a pool.
class HttpServer::Loop {
 public:
  Loop(Handler handler, Listener& listener, const Certificates& certificates)
      : handler_(std::move(handler)), listener_(listener), certificates_(certificates) {
    thread_ = std::thread([this, work = asio::make_work_guard(loop_)] { loop_.run(); });
    listener_.start([this](UniqueFd socket) {
      asio::co_spawn(loop_, serve(std::move(socket)), asio::detached);
    });
  }

  ~Loop() {
    listener_.stop();
    loop_.stop();
    thread_.join();
    workers_.join();
  }

 private:
  asio::awaitable<void> serve(UniqueFd socket) {
    beast::tcp_stream stream(loop_);
    // Asio needs the family only to open a socket itself.
    stream.socket().assign(tcp::v6(), socket.get());
    socket.release();
    if (const auto tls = certificates_.current()) {
      SSL_CTX_up_ref(tls->context.get());
      asio::ssl::context context(tls->context.get());
      asio::ssl::stream<beast::tcp_stream&> secured(stream, context);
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
    co_return answer(handler_, message);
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
        const Listener::Answering answering(listener_, timed.socket().remote_endpoint().port());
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

  Handler handler_;
  Listener& listener_;
  const Certificates& certificates_;
  asio::io_context loop_{1};
  asio::thread_pool workers_{kWorkers};
  // Asio opens its descriptors for the first socket, and a connection may find none left.
  tcp::socket first_socket_{loop_};
  std::thread thread_;
};

HttpServer::HttpServer(Handler handler, Listener& listener, const Certificates& certificates)
    : loop_(std::make_unique<Loop>(std::move(handler), listener, certificates)) {}

HttpServer::~HttpServer() = default;

}  // namespace epitaph
