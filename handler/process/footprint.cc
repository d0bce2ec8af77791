#include "handler/process/footprint.h"

#include <link.h>
#include <sys/mman.h>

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

}  // namespace epitaph
