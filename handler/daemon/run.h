#pragma once

#include <span>
#include <string>

#include "handler/worker/settings.h"
#include "schema/base/result.h"

namespace epitaph {

// Has the programs that this process starts load the client.
Result<> preload_client();

// Runs a command under a handler, and returns its wait status once any report is durable. If it has
// left processes behind, a fork stays for them, and this process ends like the command.
// `arguments` ends with a null. If no handler can be set up, the command runs all the same.
// Closes the standard input and output and all other inherited descriptors but stderr.
// A `token` is the uploader's EPITAPH_TOKEN, which the command is not to inherit.
int run_command(const HandlerSettings& settings, std::span<char* const> arguments,
                const std::string& token = {});

}  // namespace epitaph
