#include "server/api/tokens.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr std::array<std::string_view, 4> kScopeNames = {"ingest", "read", "admin", "symbols"};
constexpr size_t kShortestToken = 16;

// Takes the same time wherever the two differ.
bool same_secret(std::string_view given, std::string_view secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

Result<> Tokens::replace(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<Grant> grants;
  std::istringstream lines{std::string(text)};
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::istringstream words(line);
    std::string scopes;
    std::string token;
    std::string rest;
    words >> scopes >> token >> rest;
    if (scopes.empty() || scopes[0] == '#') continue;
    // No message quotes the line: any word of it may be a secret.
    if (token.empty() || !(rest.empty() || rest[0] == '#')) {
      return failure("line {}: expected SCOPE[,SCOPE...] TOKEN", number);
    }
    std::istringstream names(scopes);
    for (std::string name; std::getline(names, name, ',');) {
      const auto* found = std::ranges::find(kScopeNames, name);
      if (found == kScopeNames.end()) {
        return failure("line {}: it must start with its scopes: ingest, read, symbols or admin",
                       number);
      }
      grants.push_back({token, static_cast<Scope>(found - kScopeNames.begin())});
    }
    if (token.size() < kShortestToken) {
      return failure("line {}: a token needs at least {} characters; try `openssl rand -hex 24`",
                     number, kShortestToken);
    }
  }
  if (grants.empty()) return failure("there is no token in it");
  const std::lock_guard lock(list_->mutex);
  const std::string& last = grants.back().token;
  const auto is_longer = [&](const Grant& old) {
    return old.token.size() > last.size() && old.token.starts_with(last);
  };
  if (text.ends_with(last) && std::ranges::any_of(list_->grants, is_longer)) {
    return failure("line {}: the file ends in the middle of a token", number);
  }
  list_->grants = std::move(grants);
  return {};
}

bool Tokens::required() const {
  const std::lock_guard lock(list_->mutex);
  return !list_->grants.empty();
}

Status Tokens::check(std::string_view token, Scope scope) const {
  const std::lock_guard lock(list_->mutex);
  if (list_->grants.empty()) return {};
  bool known = false;
  for (const Grant& grant : list_->grants) {
    if (!same_secret(token, grant.token)) continue;
    if (grant.scope == scope || grant.scope == Scope::kAdmin) return {};
    known = true;
  }
  if (known) {
    return {Status::Code::kPermissionDenied,
            fmt::format("this token lacks the {} scope", kScopeNames[static_cast<int>(scope)])};
  }
  return {Status::Code::kUnauthenticated,
          token.empty() ? "this server needs a token" : "this server does not know that token"};
}

std::string_view bearer_token(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  if (lower_case(authorization.substr(0, kScheme.size())) != kScheme) return {};
  return authorization.substr(kScheme.size());
}

}  // namespace epitaph
