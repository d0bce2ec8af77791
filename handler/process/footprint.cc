#include "handler/process/footprint.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <span>

namespace epitaph {

void shed_program_pages() {
  const auto shed = [](dl_phdr_info* program, size_t, void*) {
    for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      // It fails, harmlessly, for a segment that does not start a page.
      madvise(reinterpret_cast<void*>(program->dlpi_addr + segment.p_vaddr), segment.p_filesz,
              MADV_DONTNEED);
    }
    return 1;  // the program comes first
  };
  dl_iterate_phdr(shed, nullptr);
}

void warm_heap(size_t bytes) {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  const auto block = std::make_unique_for_overwrite<char[]>(bytes);
  const size_t skew = reinterpret_cast<uintptr_t>(block.get()) % getpagesize();
  madvise(block.get() - skew, bytes + skew, MADV_POPULATE_WRITE);
}

}  // namespace epitaph
