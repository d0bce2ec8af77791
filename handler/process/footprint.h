#pragma once

namespace epitaph {

// Unmaps the pages of this program's code and constants, most of which only its start-up used.
// Those that are needed again come back from the page cache.
void shed_program_pages();

}  // namespace epitaph
