#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "handler/unwind/hotspot/frame_rules.h"
#include "handler/unwind/hotspot/scopes.h"
#include "handler/unwind/stepper.h"

namespace epitaph::hotspot {

// Says what a frame in generated code stands for, and appends that to a stack. Each distinct place
// is described once. In every call, `at` is the frame as the walk found it, less its description.
class JavaFrames {
 public:
  using Frames = std::vector<WalkedFrame>;

  explicit JavaFrames(StoppedJvm& vm) : vm_(vm) {}

  void add_interpreted(const Activation& activation, WalkedFrame at, Frames& frames);

  // A frame at a call that the compiler described, with the methods inlined there. Adds nothing,
  // and returns false, anywhere else. `sp` is needed for a frame that was deoptimized.
  bool add_compiled(const Blob& blob, Address sp, WalkedFrame at, Frames& frames);

  // A compiled frame anywhere else, where only the method is certain. With `in_body`, the methods
  // inlined at the next described place are added too, as guesses. False if the method is corrupt.
  bool add_compiled_roughly(const Blob& blob, bool in_body, WalkedFrame at, Frames& frames);

  // The methods of a compiled frame that the VM is replacing with interpreted ones.
  bool add_unpacked(const std::vector<Scope>& scopes, WalkedFrame at, Frames& frames);

  // Code that is no method's own. `blob` is null when it is unknown.
  void add_stub(const Blob* blob, WalkedFrame at, Frames& frames);

 private:
  using Site = std::vector<const JvmFrame*>;

  const JvmFrame* describe(const Method& method, std::optional<int32_t> bci, const JvmFrame& how);
  Site describe(const std::vector<Scope>& scopes, JvmFrame how);
  Site site_at(const Blob& blob, Address pc, bool deoptimized);
  std::string stub_name(const Blob& blob, Address pc);

  using Key = std::tuple<const Method*, std::optional<int32_t>, JvmFrame::Kind, const char*, bool,
                         bool, bool>;

  StoppedJvm& vm_;
  std::map<Key, JvmFrame> methods_;
  std::map<std::string, JvmFrame> stubs_;
  std::unordered_map<Address, const JvmFrame*> by_bytecode_;
  std::unordered_map<Address, Site> by_pc_;
  std::unordered_map<Address, const JvmFrame*> stub_by_pc_;
};

}  // namespace epitaph::hotspot
