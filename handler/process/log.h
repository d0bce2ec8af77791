#pragma once

#include <string>
#include <string_view>

namespace epitaph {

// Writes "epitaph: TEXT" to stderr, in one write, and with any control characters escaped.
void log_line(std::string_view text);

// For a process that has no stderr: lines go to handler.log in the state directory, with the time.
// The file is opened for each line, and starts again when it has reached a megabyte.
void log_to_file(const std::string& state_directory);

}  // namespace epitaph
