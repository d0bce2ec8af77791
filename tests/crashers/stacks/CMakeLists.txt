# One program and one library, each linked in the ways that unwinders get wrong.
function(stacks_victim name)
  add_executable(${name} victim.c)
  target_compile_options(${name} PRIVATE -Wno-use-after-free)
  target_link_options(${name} PRIVATE ${ARGN})
endfunction()

function(stacks_library name)
  add_library(${name} MODULE library.c)
  target_compile_options(${name} PRIVATE ${ARGN})
endfunction()

stacks_victim(stacks_victim)
stacks_victim(stacks_victim_lld -B/usr/lib/llvm-19/bin -fuse-ld=lld)
stacks_victim(stacks_victim_static -static)
target_compile_definitions(stacks_victim_static PRIVATE STATIC)

# The tests build this one themselves, with each compiler. Here it is for the linter.
add_library(stacks_templates OBJECT templates.cc)

set(no_cfi -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables)
stacks_library(stacks_library)
stacks_library(stacks_library_other -O0)
stacks_library(stacks_library_debug_frame -fno-asynchronous-unwind-tables -fno-unwind-tables)
stacks_library(stacks_library_frame_pointer ${no_cfi} -O0)
stacks_library(stacks_library_stripped ${no_cfi} -O0)
target_link_options(stacks_library_stripped PRIVATE -s)

add_library(stacks_mixed MODULE mixed.c)
target_link_libraries(stacks_mixed PRIVATE epitaph_jni)
epitaph_jar(stacks_jar OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stacks.jar SOURCES Mixed.java)

get_directory_property(targets BUILDSYSTEM_TARGETS)
add_custom_target(stacks_crashers DEPENDS ${targets})
