set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# GCC 12 reports overlaps that do not exist in std::string concatenation.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# Clang reports libstdc++ 12's own use of what C++17 deprecated.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

find_program(EPITAPH_CCACHE ccache)
if(EPITAPH_CCACHE AND PROJECT_IS_TOP_LEVEL)
  # Relative paths let every checkout share one cache.
  set(CMAKE_C_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${EPITAPH_CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_C_COMPILER_LAUNCHER})
endif()

# Carried by every layer. The client and the crashers go without: they must die their own way.
set(EPITAPH_SANITIZE "" CACHE STRING "The value of -fsanitize= for the handler and the server")
add_library(epitaph_options INTERFACE)
target_compile_definitions(epitaph_options INTERFACE EPITAPH_VERSION="${PROJECT_VERSION}")
target_link_options(epitaph_options INTERFACE LINKER:--as-needed)
if(EPITAPH_SANITIZE)
  target_compile_options(epitaph_options INTERFACE
                         -fsanitize=${EPITAPH_SANITIZE} -fno-sanitize-recover=all)
  # GCC warns that ThreadSanitizer does not model Asio's fences. And protobuf's headers add a member
  # when they see it, which the library was built without.
  target_compile_options(epitaph_options INTERFACE
                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-tsan;-U__SANITIZE_THREAD__>")
  target_link_options(epitaph_options INTERFACE -fsanitize=${EPITAPH_SANITIZE})
endif()
