#pragma once

#include <memory>

#include "schema/channel/channel.h"
#include "server/api/api.h"

namespace epitaph {

// The API of a server. With several, a call goes on to the next when one cannot be reached.
Result<std::unique_ptr<Api>> connect_to_server(const ChannelSettings& settings);

}  // namespace epitaph
