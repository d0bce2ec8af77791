# Libraries that several layers use. One that a single layer uses is found by that layer.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Boost 1.81 REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
find_program(EPITAPH_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

# epitaph_proto(NAME FILE [GRPC] [PUBLIC library...])
# Makes the library epitaph_NAME from schema/proto/epitaph/v1/FILE.proto: its messages or, with
# GRPC, its service stubs.
function(epitaph_proto name file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "GRPC" "" "PUBLIC")
  set(in ${PROJECT_SOURCE_DIR}/schema/proto)
  set(out ${PROJECT_BINARY_DIR}/generated)
  if(arg_GRPC)
    set(stem ${out}/epitaph/v1/${file}.grpc.pb)
    set(generator --plugin=protoc-gen-grpc=${EPITAPH_GRPC_PLUGIN} --grpc_out=${out})
    list(APPEND arg_PUBLIC PkgConfig::grpc)
  else()
    set(stem ${out}/epitaph/v1/${file}.pb)
    set(generator --cpp_out=${out})
  endif()
  file(MAKE_DIRECTORY ${out})
  add_custom_command(
    OUTPUT ${stem}.cc ${stem}.h
    COMMAND protobuf::protoc -I ${in} ${generator} ${in}/epitaph/v1/${file}.proto
    DEPENDS ${in}/epitaph/v1/${file}.proto)
  add_library(epitaph_${name} STATIC ${stem}.cc ${stem}.h)
  target_include_directories(epitaph_${name} SYSTEM PUBLIC ${out})
  target_compile_options(epitaph_${name} PRIVATE -w)
  target_link_libraries(epitaph_${name} PUBLIC epitaph_options protobuf::libprotobuf ${arg_PUBLIC})
endfunction()
