#pragma once

#include <string>

#include "schema/base/result.h"
#include "schema/base/unique_fd.h"

namespace epitaph {

// A plain file that starts as a core does. A pipe or zstd data is first unpacked into a sparse,
// nameless file in $TMPDIR or /var/tmp, as far as it goes. `name` is for messages.
Result<UniqueFd> seekable_core(UniqueFd fd, const std::string& name);

}  // namespace epitaph
