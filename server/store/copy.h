#pragma once

#include "server/store/store.h"

namespace epitaph {

// Copies one moment of a store into an empty one of any kind, all or nothing.
Result<> copy_store(Store& source, Store& target);

}  // namespace epitaph
