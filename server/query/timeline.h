#pragma once

#include "epitaph/v1/query.pb.h"
#include "server/query/compile.h"

namespace epitaph {

// Equal periods of a round width that cover the search's time range. An open range starts at the
// first match and ends now, and the search is narrowed to it, so as not to read the rest again.
// They are written to `described` too.
Buckets choose_buckets(Reader& reader, Search& search, size_t most, v1::Buckets& described);

}  // namespace epitaph
