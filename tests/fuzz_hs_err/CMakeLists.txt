# In the fuzz preset: build-fuzz/bin/fuzz_hs_err CORPUS, where CORPUS holds some hs_err logs.
# Other builds only compile it, so that it stays in step with the parser.
if(NOT EPITAPH_SERVER)
  return()
elseif(EPITAPH_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_hs_err fuzz_hs_err.cc)
  target_link_options(fuzz_hs_err PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz_hs_err OBJECT fuzz_hs_err.cc)
endif()
target_link_libraries(fuzz_hs_err PRIVATE epitaph_cause epitaph_hs_err)
