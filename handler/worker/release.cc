#include "handler/worker/release.h"

namespace epitaph {

Release::Action Release::on(Event event) {
  const Stage last = terms_.hold ? Stage::kHeldForUpload : Stage::kReleased;
  const Stage after_capture = terms_.vm_continues ? Stage::kVmReporting : last;
  switch (event) {
    case Event::kCaptured:
      if (stage_ != Stage::kCapturing) break;
      return go_to(terms_.hold ? Stage::kHeldForFiling : after_capture);
    case Event::kFiled:
      if (stage_ != Stage::kHeldForFiling) break;
      return go_to(after_capture);
    case Event::kFarewell:
      // At any earlier stage too: a client that has waited for too long goes on by itself.
      if (stage_ == Stage::kReleased || !terms_.vm_continues) break;
      return go_to(last);
    case Event::kUploadTried:
      if (stage_ != Stage::kHeldForUpload) break;
      return go_to(Stage::kReleased);
  }
  return Action::kKeep;
}

Release::Action Release::go_to(Stage stage) {
  stage_ = stage;
  if (stage == Stage::kReleased) return terms_.snapshot ? Action::kLetRun : Action::kLetDie;
  return stage == Stage::kVmReporting ? Action::kLetRun : Action::kKeep;
}

}  // namespace epitaph
