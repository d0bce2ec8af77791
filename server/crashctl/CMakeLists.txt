epitaph_layer(commands
              PUBLIC epitaph_channel epitaph_text
              PRIVATE epitaph_cause epitaph_grouping epitaph_hs_err epitaph_render epitaph_rpc
                      epitaph_service epitaph_spool)

add_executable(crashctl main.cc)

# Loading gRPC's and Abseil's fifty shared objects takes several times as long as most commands. The
# archives come first, so the linker drops those as unneeded. OpenSSL stays shared, for its updates.
if(NOT EPITAPH_SANITIZE)
  set(names grpc++ grpc gpr upb address_sorting cares re2 protobuf sqlite3 dw elf zstd lzma bz2 z)
  foreach(name IN LISTS grpc_STATIC_LIBRARIES)
    if(name MATCHES "^absl_")
      list(APPEND names ${name})
    endif()
  endforeach()
  foreach(name IN LISTS names)
    find_library(EPITAPH_ARCHIVE_${name} lib${name}.a REQUIRED)
    list(APPEND archives ${EPITAPH_ARCHIVE_${name}})
  endforeach()
  set(layers commands rpc service admin ingest alerts query grouping store api hs_err cause spool
             symbols target channel redact render text base admin_messages query_messages
             ingest_messages report)
  list(TRANSFORM layers PREPEND epitaph_)
  foreach(layer IN LISTS layers)
    list(APPEND archives $<TARGET_FILE:${layer}>)
  endforeach()
  list(JOIN archives , archives)
  target_link_options(crashctl PRIVATE -no-pie LINKER:--gc-sections)
  target_link_libraries(crashctl PRIVATE "$<LINK_GROUP:RESCAN,${archives}>")
endif()
target_link_libraries(crashctl PRIVATE CLI11::CLI11 epitaph_commands ssl crypto)
