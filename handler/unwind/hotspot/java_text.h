// Java's two encodings of text, as UTF-8.
#pragma once

#include <string>

namespace epitaph::hotspot {

// Stops at an unpaired surrogate.
std::string to_utf8(const std::u16string& units);

// From the JVM's modified UTF-8, in which a letter beyond U+FFFF is two surrogates of three bytes
// each. All other bytes stay as they are.
std::string standard_utf8(std::string text);

}  // namespace epitaph::hotspot
