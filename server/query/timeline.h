#pragma once

#include "epitaph/v1/query.pb.h"
#include "server/query/compile.h"

namespace epitaph {

// Equal periods of a round width that cover the search's time range. An open range starts at the
// first match and ends now. They are written to `described` too.
Buckets choose_buckets(Reader& reader, const Search& search, size_t most, v1::Buckets& described);

}  // namespace epitaph
