// What a server shows to its clients, and whom it trusts.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "schema/base/result.h"

struct ssl_ctx_st;

namespace epitaph {

// The text of PEM files. With a CA, a server demands a client's certificate.
struct TlsPem {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

// Each new connection asks for the current ones. Thread-safe.
class Certificates {
 public:
  struct Checked {
    TlsPem pem;
    std::shared_ptr<ssl_ctx_st> context;
  };

  // Changes nothing unless each part is whole and the key fits the certificate.
  Result<> replace(TlsPem pem);

  // Null until there are some: the server then speaks no TLS.
  std::shared_ptr<const Checked> current() const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Checked> current_;
};

}  // namespace epitaph
