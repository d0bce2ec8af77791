// Gets reports past a proxy that limits the size of a request, for the uploader and crashctl.
#pragma once

#include <functional>

#include "schema/base/result.h"

namespace epitaph {
namespace v1 {
class UploadBatchRequest;
class UploadBatchResponse;
}  // namespace v1

// One call of UploadBatch. The error's code is EMSGSIZE if the request was refused for its size.
using UploadCall = std::function<Result<>(const v1::UploadBatchRequest&, v1::UploadBatchResponse&)>;

// Sends the batch in as many calls as it takes, and adds a result for each report, in order. After
// an error there are results only for the first reports.
//
// Of a report that is too large alone, a shortened copy is sent, so that the crash is known and
// counted. Its result is still REJECTED, so that the caller keeps the whole one and says why.
Result<> upload_in_parts(const v1::UploadBatchRequest& batch, v1::UploadBatchResponse& results,
                         const UploadCall& call);

}  // namespace epitaph
