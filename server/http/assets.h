#pragma once

#include <span>
#include <string_view>

namespace epitaph::http {

struct Asset {
  std::string_view path;
  std::string_view type;
  std::string_view plain;
  std::string_view gzipped;
};

// The dashboard's files, /index.html first. web/build.js writes the definition.
std::span<const Asset> dashboard_assets();

}  // namespace epitaph::http
