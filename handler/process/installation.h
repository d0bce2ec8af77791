// Where the other parts of Epitaph are, found from this program so that the tree can be moved.
#pragma once

#include <string>

#include "schema/base/result.h"

namespace epitaph {

std::string own_program();

// A program in the same directory as this one.
std::string sibling_program(const std::string& name);

// The absolute path of libepitaph.so.
Result<std::string> client_library();

}  // namespace epitaph
