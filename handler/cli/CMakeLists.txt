epitaph_layer(cli
  PUBLIC epitaph_daemon epitaph_process
  PRIVATE epitaph_capture epitaph_live epitaph_core epitaph_gdb
          epitaph_redact epitaph_render epitaph_report epitaph_text)

add_executable(epitaph main.cc)

# `epitaph run` starts before every program, and a handler idles beside it. Loading and relocating
# shared libraries would cost several times the rest of its start-up, and most of its memory.
if(EPITAPH_SANITIZE)
  target_link_libraries(epitaph PRIVATE epitaph_cli CLI11::CLI11)
  return()
endif()
foreach(library protobuf re2 zstd capstone dw elf z lzma bz2 iberty unwind-ptrace unwind-generic unwind)
  find_library(EPITAPH_ARCHIVE_${library} lib${library}.a REQUIRED)
  list(APPEND archives ${EPITAPH_ARCHIVE_${library}})
endforeach()
set(layers cli daemon worker watch region spool process capture evidence unwind live gdb core arch symbols target
           symbolize redact render signature fields report ingest_messages text base)
list(TRANSFORM layers PREPEND epitaph_)
target_sources(epitaph PRIVATE fmt_main.cc)
# libgcc_eh comes first because libunwind has its own functions for C++ exceptions.
target_link_libraries(epitaph PRIVATE CLI11::CLI11 "$<LINK_GROUP:RESCAN,gcc_eh,${layers},${archives}>")
target_link_options(epitaph PRIVATE -no-pie -static-libstdc++ -static-libgcc LINKER:--gc-sections)
