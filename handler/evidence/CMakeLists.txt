pkg_check_modules(capstone REQUIRED capstone)
# Relocating the shared library's tables would slow the start of every program that links this.
find_library(EPITAPH_ARCHIVE_capstone libcapstone.a REQUIRED)
epitaph_layer(evidence PUBLIC epitaph_report epitaph_target
                       PRIVATE epitaph_text ${EPITAPH_ARCHIVE_capstone})
target_include_directories(epitaph_evidence SYSTEM PRIVATE ${capstone_INCLUDE_DIRS})
