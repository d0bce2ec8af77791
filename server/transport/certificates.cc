#include "server/transport/certificates.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <vector>

namespace epitaph {
namespace {

template <typename T>
using Owned = std::shared_ptr<T>;

Owned<BIO> reader_of(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

// Without this, OpenSSL asks at the terminal.
int no_passphrase(char*, int, int, void*) { return -1; }

Error refusal(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return failure("{} ({})", what, reason ? reason : "OpenSSL gives no reason");
}

// None, unless the text is whole.
std::vector<Owned<X509>> certificates_in(const std::string& pem) {
  std::vector<Owned<X509>> found;
  const Owned<BIO> reader = reader_of(pem);
  while (X509* next = PEM_read_bio_X509_AUX(reader.get(), nullptr, no_passphrase, nullptr))
    found.emplace_back(next, X509_free);
  if (found.empty() || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) return {};
  ERR_clear_error();
  return found;
}

Result<> show(const TlsPem& pem, SSL_CTX* context) {
  const auto chain = certificates_in(pem.certificate);
  if (chain.empty()) return refusal("the certificate is not a whole PEM file");
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(reader_of(pem.key).get(), nullptr, no_passphrase, nullptr),
      EVP_PKEY_free);
  if (!key) return refusal("the key is not a whole PEM file, or has a passphrase");
  if (!X509_check_private_key(chain[0].get(), key.get()))
    return refusal("the key does not match the certificate");
  bool usable = SSL_CTX_use_certificate(context, chain[0].get()) &&
                SSL_CTX_use_PrivateKey(context, key.get());
  for (size_t i = 1; i < chain.size(); ++i)
    usable = usable && SSL_CTX_add1_chain_cert(context, chain[i].get());
  if (!usable) return refusal("the certificate cannot be used");
  return {};
}

Result<> demand_clients_of(const std::string& pem, SSL_CTX* context) {
  const auto authorities = certificates_in(pem);
  if (authorities.empty()) return refusal("the clients' CA is not a whole PEM file");
  for (const Owned<X509>& each : authorities)
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), each.get());
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // OpenSSL refuses to resume a verified session without this.
  const unsigned char name = 1;
  SSL_CTX_set_session_id_context(context, &name, sizeof name);
  return {};
}

}  // namespace

Result<> Certificates::replace(TlsPem pem) {
  Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) return refusal("cannot set up TLS");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  if (auto shown = show(pem, context.get()); !shown) return shown;
  if (!pem.client_ca.empty()) {
    if (auto demanded = demand_clients_of(pem.client_ca, context.get()); !demanded) return demanded;
  }
  const std::lock_guard lock(mutex_);
  current_ = std::make_shared<Checked>(Checked{std::move(pem), std::move(context)});
  return {};
}

std::shared_ptr<const Certificates::Checked> Certificates::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

}  // namespace epitaph
