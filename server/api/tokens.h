#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "server/api/api.h"

namespace epitaph {

// Who may do what. Immutable, so any thread may ask.
class Tokens {
 public:
  // No tokens: everything is allowed.
  Tokens() = default;

  // Each line is "SCOPE[,SCOPE...] TOKEN", blank, or a comment that starts with '#'.
  static Result<Tokens> parse(std::string_view text);

  bool required() const { return !grants_.empty(); }
  // kUnauthenticated for a missing or unknown token, and kPermissionDenied for one without the
  // scope. The admin scope includes the others.
  Status check(std::string_view token, Scope scope) const;

 private:
  struct Grant {
    std::string token;
    Scope scope;
  };

  std::vector<Grant> grants_;
};

// The token in the value of an Authorization header, or nothing if it holds no bearer token.
std::string_view bearer_token(std::string_view authorization);

}  // namespace epitaph
