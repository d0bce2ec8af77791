// Reads the input as a core, walks its threads and names their frames.
#include <sys/mman.h>

#include <cstdlib>
#include <string>

#include "handler/core/core_file.h"
#include "handler/symbols/modules.h"
#include "handler/symbols/symbolize.h"
#include "handler/unwind/unwinder.h"
#include "schema/base/files.h"

namespace epitaph {
namespace {

constexpr size_t kMaxNamedFrames = 16;

void name_frames(Modules& modules, const WalkedStack& stack, Deadline deadline) {
  for (size_t index = 0; index < std::min(stack.frames.size(), kMaxNamedFrames); ++index) {
    const Module* module = modules.find(stack.frames[index].pc);
    const ElfFile* file = module ? modules.file(*module) : nullptr;
    if (!file) continue;
    const uint64_t address = stack.frames[index].pc.value() - module->load_bias;
    symbolize(*file, {}, {&address, 1}, deadline);
    modules.find_export(*module, "__vdso_clock_gettime");
  }
}

void read(std::string_view input) {
  UniqueFd file(memfd_create("core", 0));
  if (!write_all(file.get(), input) || lseek(file.get(), 0, SEEK_SET) != 0) std::abort();
  auto dump = read_core(std::move(file), "the input");
  if (!dump) return;
  // The recorded cores name their programs without a directory.
  const char* programs = std::getenv("FUZZ_PROGRAMS");
  const auto opened = open_dump(*std::move(dump), {.sysroot = programs ? programs : ""});
  if (!opened) return;
  Target& target = **opened;
  Modules modules(target);
  Unwinder unwinder(target.cpu(), target.memory(), modules);
  const Deadline deadline = Deadline::after(std::chrono::milliseconds(200));
  WalkedStack stack;
  for (const Thread& thread : target.threads()) {
    if (!thread.registers || deadline.passed()) continue;
    unwinder.walk(thread.tid, *thread.registers, true, deadline, stack);
    name_frames(modules, stack, deadline);
  }
}

}  // namespace
}  // namespace epitaph

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  epitaph::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
