// Bytes from a target or a user, made safe to store and to print. Thread-safe.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace epitaph {

// Valid UTF-8, as every protobuf `string` must be. Each byte that is not part of a character
// becomes the four characters \xNN. Valid input comes back unchanged.
std::string valid_utf8(std::string_view bytes);

// One line that a terminal shows as it is. Like valid_utf8(), but control characters (C0, DEL, C1),
// line separators and bidirectional controls become \n, \t, \r, \xNN or \uNNNN too.
std::string for_terminal(std::string_view bytes);

// Like for_terminal(), but line ends (LF; CRLF becomes LF) and tabs stay.
std::string lines_for_terminal(std::string_view bytes);

// Appends valid_utf8(bytes) as the inside of a JSON string, with \uNNNN for all that for_terminal()
// escapes.
void append_json_escaped(std::string& out, std::string_view bytes);

// Whether the bytes are better shown as text than as a hex dump.
bool is_text(std::string_view bytes);

// At most `limit` bytes of UTF-8 text, cut between characters and ending in "..." if it was cut.
std::string shortened(std::string_view text, size_t limit);

// Without the ASCII white space at either end.
std::string_view trimmed(std::string_view text);

// With N for each number, decimal or hexadecimal.
std::string with_numbers_masked(std::string_view text);

// With A to Z in lower case.
std::string lower_case(std::string_view text);

// Removes the first line from `text` and returns it, without its LF or CRLF.
std::string_view take_line(std::string_view& text);

}  // namespace epitaph
