#pragma once

#include <cstddef>

namespace epitaph {

// Unmaps the pages of this program's code and constants, most of which only its start-up used.
// Those that are needed again come back from the page cache.
void shed_program_pages();

// Has the kernel map this much free heap now, in one call, which costs half of what as many page
// faults would. From then on the heap keeps its pages, and serves every thread.
void warm_heap(size_t bytes);

}  // namespace epitaph
