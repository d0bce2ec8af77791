# In the fuzz preset: build-fuzz/bin/fuzz_query -dict=tests/fuzz_query/query.dict
# Other builds only compile it, so that it stays in step with the parser.
if(NOT EPITAPH_SERVER)
  return()
elseif(EPITAPH_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_query fuzz_query.cc)
  target_link_options(fuzz_query PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz_query OBJECT fuzz_query.cc)
endif()
target_link_libraries(fuzz_query PRIVATE epitaph_query epitaph_text)
