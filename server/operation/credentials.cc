#include "server/operation/credentials.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>

#include "schema/base/files.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMostBytes = 4 << 20;

Result<std::vector<std::string>> read_files(const std::vector<std::string>& paths) {
  std::vector<std::string> contents;
  for (const std::string& path : paths) {
    auto content = read_file(path, kMostBytes);
    if (!content) return content.error();
    // An empty file of CAs must not pass for no file, which would let every client in.
    contents.push_back(content->empty() ? "\n" : std::move(*content));
  }
  return contents;
}

bool is_regular_file(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

Result<std::unique_ptr<Credentials>> Credentials::load(const std::string& tokens_file,
                                                       const TlsFiles& tls) {
  std::unique_ptr<Credentials> self(new Credentials);
  if (!tokens_file.empty()) {
    const auto apply = std::bind_front(&Tokens::replace, &self->tokens_);
    if (auto added = self->follow(tokens_file, apply); !added) return added.error();
  }
  if (!tls.certificate.empty()) {
    std::vector paths = {tls.certificate, tls.key};
    if (!tls.client_ca.empty()) paths.push_back(tls.client_ca);
    const auto apply = [&certificates = self->certificates_](const Contents& contents) {
      return certificates.replace(
          {contents[0], contents[1], contents.size() > 2 ? contents[2] : ""});
    };
    if (auto added = self->add({paths, apply}); !added) return added.error();
  }
  return self;
}

Result<> Credentials::follow(const std::string& path,
                             std::function<Result<>(const std::string&)> apply) {
  return add({{path}, [apply = std::move(apply)](const Contents& read) { return apply(read[0]); }});
}

Result<> Credentials::add(Source source) {
  auto contents = read_files(source.paths);
  if (!contents) return contents.error();
  if (auto applied = source.apply(*contents); !applied)
    return failure("{}: {}", fmt::join(source.paths, ", "), applied.error().message);
  source.seen = std::move(*contents);
  // A pipe can be read only once.
  if (std::ranges::all_of(source.paths, is_regular_file)) sources_.push_back(std::move(source));
  return {};
}

void Credentials::refresh() {
  for (Source& source : sources_) {
    const auto contents = read_files(source.paths);
    Contents seen = contents ? *contents : Contents{contents.error().message};
    if (seen != source.seen) {
      source.seen = std::move(seen);
      source.settled = false;
    } else if (!std::exchange(source.settled, true)) {
      const std::string paths = fmt::to_string(fmt::join(source.paths, ", "));
      if (const Result<> applied = contents ? source.apply(*contents) : contents.error(); applied) {
        spdlog::info("reloaded {}", paths);
      } else {
        spdlog::error("cannot reload {}, so the earlier content stays in force: {}", paths,
                      for_terminal(applied.error().message));
      }
    }
  }
}

}  // namespace epitaph
