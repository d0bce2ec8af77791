#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "server/api/api.h"

namespace epitaph {

// Who may do what. Thread-safe, and its copies share one list.
class Tokens {
 public:
  // No tokens: everything is allowed.
  Tokens() = default;

  // Each line is "SCOPE[,SCOPE...] TOKEN", blank, or a comment that starts with '#'.
  // A text with a mistake, or with no token, changes nothing.
  Result<> replace(std::string_view text);

  bool required() const;
  // kUnauthenticated for a missing or unknown token, and kPermissionDenied for one without the
  // scope. The admin scope includes the others.
  Status check(std::string_view token, Scope scope) const;

 private:
  struct Grant {
    std::string token;
    Scope scope;
  };

  struct List {
    std::mutex mutex;
    std::vector<Grant> grants;
  };

  std::shared_ptr<List> list_ = std::make_shared<List>();
};

// The token in the value of an Authorization header, or nothing if it holds no bearer token.
std::string_view bearer_token(std::string_view authorization);

}  // namespace epitaph
