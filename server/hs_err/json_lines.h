#pragma once

#include <cstddef>
#include <string>

namespace epitaph::hs_err {

// Docker and log collectors wrap each line of output in a JSON object. If the banner that starts at
// `banner` is in one, returns the output from that line on. Otherwise returns the text as it is.
std::string without_json(std::string text, size_t banner);

}  // namespace epitaph::hs_err
