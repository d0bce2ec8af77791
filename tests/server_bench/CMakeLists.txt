# The load for `tests/bench/run server`.
if(NOT EPITAPH_SERVER)
  return()
endif()
find_package(SQLite3 REQUIRED)
add_executable(server_load fleet.cc load.cc)
set_target_properties(server_load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bench)
target_link_libraries(server_load PRIVATE epitaph_channel epitaph_ingest_stubs epitaph_report
                                          SQLite::SQLite3)
target_include_directories(server_load PRIVATE ${PROJECT_SOURCE_DIR})
