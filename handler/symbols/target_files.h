#pragma once

#include <string>

#include "handler/target/file_access.h"
#include "schema/base/result.h"

namespace epitaph {

// Opens a plain file for reading, by its absolute path in a target's root, if `user` may read it.
Result<UniqueFd> open_as_target(const std::string& path, int root, const Credentials& user);

}  // namespace epitaph
