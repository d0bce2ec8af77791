// When a client that has made a request may go on. No system calls.
//
//   usually      kCapturing -> [kVmReporting] -> kReleased
//   with `hold`  kCapturing -> kHeldForFiling -> [kVmReporting] -> kHeldForUpload -> kReleased
//
// A client goes as soon as it has been captured, unless its end would kill the handler too. It is
// then held until its report is safe. A JVM goes twice: to write hs_err, and at its farewell.
#pragma once

#include <cstdint>

namespace epitaph {

class Release {
 public:
  struct Terms {
    bool snapshot = false;
    bool vm_continues = false;
    bool hold = false;
  };
  enum class Stage : uint8_t {
    kCapturing,
    kHeldForFiling,
    kVmReporting,
    kHeldForUpload,
    kReleased
  };
  enum class Event : uint8_t { kCaptured, kFiled, kFarewell, kUploadTried };
  enum class Action : uint8_t { kKeep, kLetRun, kLetDie };

  explicit Release(Terms terms) : terms_(terms) {}

  Stage stage() const { return stage_; }
  // What is to be done with the client now.
  Action on(Event event);

 private:
  Action go_to(Stage stage);

  Terms terms_;
  Stage stage_ = Stage::kCapturing;
};

}  // namespace epitaph
