#include "handler/live/libunwind_walker.h"

#include <libunwind-ptrace.h>

#include <memory>

namespace epitaph {
namespace {

// Each costs several system calls, and a cycle in a corrupt stack has no other end.
constexpr size_t kMaxFrames = 4096;

Address register_of(unw_cursor_t& cursor, unw_regnum_t number) {
  unw_word_t value = 0;
  return unw_get_reg(&cursor, number, &value) == 0 ? Address(value) : Address();
}

}  // namespace

LibunwindWalker::LibunwindWalker() : space_(unw_create_addr_space(&_UPT_accessors, 0)) {
  if (space_) unw_set_caching_policy(space_, UNW_CACHE_GLOBAL);
}

LibunwindWalker::~LibunwindWalker() {
  if (space_) unw_destroy_addr_space(space_);
}

bool LibunwindWalker::has_unwind_info(void* thread, Address address,
                                      std::span<const Mapping> mappings) {
  const auto [entry, added] = has_info_.try_emplace(address);
  if (!added) return entry->second;
  // The accessors open the mapping's path, where the target could have put any other file.
  const Mapping* code = mapping_at(mappings, address);
  unw_proc_info_t info;
  entry->second = code && code->executable && code->is_file() && !code->deleted &&
                  _UPT_find_proc_info(space_, address.value(), &info, 0, thread) >= 0;
  return entry->second;
}

LibunwindStack LibunwindWalker::walk(pid_t tid, std::span<const Mapping> mappings,
                                     Deadline deadline) {
  using End = LibunwindStack::End;
  const std::unique_ptr<void, decltype(&_UPT_destroy)> thread(_UPT_create(tid), _UPT_destroy);
  unw_cursor_t cursor;
  if (!space_ || !thread || unw_init_remote(&cursor, space_, thread.get()) != 0) return {};
  std::vector<LibunwindStack::Frame> frames;
  for (;;) {
    const Address pc = register_of(cursor, UNW_REG_IP);
    const Mapping* code = mapping_at(mappings, pc);
    if (!frames.empty() && !(code && code->executable)) return {frames, End::kFailed};
    // On x86-64 this is true of the frame that a signal interrupted, once the cursor is there.
    const bool interrupted = frames.empty() || unw_is_signal_frame(&cursor) > 0;
    frames.push_back({pc, register_of(cursor, UNW_REG_SP), interrupted});
    if (frames.size() == kMaxFrames) return {frames, End::kFrameLimit};
    if (deadline.passed()) return {frames, End::kTimeLimit};
    if (!has_unwind_info(thread.get(), pc - !interrupted, mappings)) {
      return {frames, End::kNoUnwindInfo};
    }
    const int stepped = unw_step(&cursor);
    if (stepped <= 0) return {frames, stepped == 0 ? End::kComplete : End::kFailed};
  }
}

}  // namespace epitaph
