#pragma once

namespace epitaph {

// Captures the calling process as far as a client would have to wait, and discards the result.
// A fresh fork has none of that code or heap mapped, and the page faults of a first capture cost a
// small client more than the capture does.
void rehearse_capture();

}  // namespace epitaph
