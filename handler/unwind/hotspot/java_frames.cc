#include "handler/unwind/hotspot/java_frames.h"

#include <utility>

namespace epitaph::hotspot {
namespace {

JvmFrame compiled_by(const Blob& blob) {
  return {.kind = JvmFrame::Kind::kCompiled,
          .compiler = blob.nmethod.compiler,
          .osr = static_cast<bool>(blob.nmethod.osr_entry)};
}

// A gap lies before the first of them only.
void append(const JvmFrame* description, WalkedFrame& at, JavaFrames::Frames& frames) {
  at.jvm = description;
  frames.push_back(at);
  at.gap = nullptr;
}

}  // namespace

const JvmFrame* JavaFrames::describe(const Method& method, std::optional<int32_t> bci,
                                     const JvmFrame& how) {
  auto [entry, added] = methods_.try_emplace(
      Key(&method, bci, how.kind, how.compiler, how.inlined, how.osr, how.deoptimized), how);
  JvmFrame& frame = entry->second;
  if (added) {
    frame.function = method.function;
    frame.signature = method.signature;
    frame.file = method.file;
    frame.native_method = method.native;
    frame.hidden = method.hidden;
    frame.bci = bci;
    if (bci) frame.line = vm_.methods.line(method, *bci);
  }
  return &frame;
}

JavaFrames::Site JavaFrames::describe(const std::vector<Scope>& scopes, JvmFrame how) {
  Site site;
  for (const Scope& scope : scopes) {
    const Method* method = vm_.methods.find(scope.method);
    if (!method) return {};
    how.inlined = &scope != &scopes.back();
    site.push_back(
        describe(*method, method->native ? std::nullopt : std::optional(scope.bci), how));
  }
  return site;
}

void JavaFrames::add_interpreted(const Activation& activation, WalkedFrame at, Frames& frames) {
  const AddressRange code = activation.method->bytecodes;
  const JvmFrame*& known = by_bytecode_[activation.bci ? code.start + *activation.bci : code.end];
  if (!known) {
    known = describe(*activation.method, activation.bci, {.kind = JvmFrame::Kind::kInterpreted});
  }
  append(known, at, frames);
}

JavaFrames::Site JavaFrames::site_at(const Blob& blob, Address pc, bool deoptimized) {
  const auto record = record_from(vm_.peek, vm_.layout, blob, pc);
  if (!record || record->pc != pc) return {};
  JvmFrame how = compiled_by(blob);
  how.deoptimized = deoptimized;
  return describe(scopes_of(vm_.peek, vm_.layout, blob, *record), how);
}

bool JavaFrames::add_compiled(const Blob& blob, Address sp, WalkedFrame at, Frames& frames) {
  const auto append_all = [&](const Site& site) {
    for (const JvmFrame* description : site) append(description, at, frames);
    return !site.empty();
  };
  if (blob.nmethod.is_deopt_handler(at.pc)) {
    at.pc = vm_.peek.pointer(sp + blob.nmethod.original_pc_offset);
    return append_all(site_at(blob, at.pc, true));
  }
  if (at.interrupted) return false;
  auto [entry, added] = by_pc_.try_emplace(at.pc);
  if (added) entry->second = site_at(blob, at.pc, false);
  return append_all(entry->second);
}

bool JavaFrames::add_compiled_roughly(const Blob& blob, bool in_body, WalkedFrame at,
                                      Frames& frames) {
  const Method* method = vm_.methods.find(blob.nmethod.method);
  if (!method) return false;
  const auto next = in_body
                        ? record_from(vm_.peek, vm_.layout, blob, at.pc + (at.interrupted ? 1 : 0))
                        : std::nullopt;
  if (next) {
    const FoundBy found_by = std::exchange(at.found_by, FoundBy::kGuess);
    for (const JvmFrame* description :
         describe(scopes_of(vm_.peek, vm_.layout, blob, *next), compiled_by(blob))) {
      if (description->inlined) append(description, at, frames);
    }
    at.found_by = found_by;
  }
  append(describe(*method, std::nullopt, compiled_by(blob)), at, frames);
  return true;
}

bool JavaFrames::add_unpacked(const std::vector<Scope>& scopes, WalkedFrame at, Frames& frames) {
  const Site site = describe(scopes, {.kind = JvmFrame::Kind::kCompiled, .deoptimized = true});
  for (const JvmFrame* description : site) append(description, at, frames);
  return !site.empty();
}

std::string JavaFrames::stub_name(const Blob& blob, Address pc) {
  if (pc == vm_.call_stub_return) return "StubRoutines::call_stub";
  if (blob.kind == Blob::Kind::kInterpreter) return "Interpreter: " + vm_.jvm.stubs.codelet(pc);
  if (blob.kind == Blob::Kind::kNmethod) {
    if (pc < blob.nmethod.verified_entry) return "inline cache check";
    const Address handler = blob.nmethod.deopt_handlers[0];
    return handler && pc >= handler ? "deoptimization handler" : "static call stub";
  }
  const std::string routine =
      blob.name.starts_with("StubRoutines") ? vm_.jvm.stubs.routine(pc) : "";
  return routine.empty() ? blob.name : "StubRoutines::" + routine;
}

void JavaFrames::add_stub(const Blob* blob, WalkedFrame at, Frames& frames) {
  const JvmFrame*& known = stub_by_pc_[at.pc];
  if (!known) {
    const std::string name = blob ? stub_name(*blob, at.pc) : "";
    known = &stubs_.try_emplace(name, JvmFrame{.function = name}).first->second;
  }
  append(known, at, frames);
}

}  // namespace epitaph::hotspot
