// The server's tokens and certificates, kept in step with their files.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "server/api/tokens.h"
#include "server/transport/certificates.h"

namespace epitaph {

// The paths of PEM files. With a certificate a server speaks TLS only.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

class Credentials {
 public:
  // An empty path means none.
  static Result<std::unique_ptr<Credentials>> load(const std::string& tokens_file,
                                                   const TlsFiles& tls);

  const Tokens& tokens() const { return tokens_; }
  const Certificates& certificates() const { return certificates_; }

  // Keeps a further file of secrets in step. `apply` gets its content now, and from refresh().
  Result<> follow(const std::string& path, std::function<Result<>(const std::string&)> apply);

  // Reads the files again, through any links. A change takes effect once two calls in a row have
  // seen it, so that a writer has time to finish. One that is no good is logged, once, and changes
  // nothing. For one thread.
  void refresh();

 private:
  using Contents = std::vector<std::string>;

  // Files that are only of use together.
  struct Source {
    std::vector<std::string> paths;
    std::function<Result<>(const Contents&)> apply;
    Contents seen;
    bool settled = true;  // `seen` has been applied or refused
  };

  Credentials() = default;

  Result<> add(Source source);

  Tokens tokens_;
  Certificates certificates_;
  std::vector<Source> sources_;
};

}  // namespace epitaph
