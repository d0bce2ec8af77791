find_package(GTest REQUIRED)
find_library(EPITAPH_RAPIDCHECK rapidcheck REQUIRED)

# epitaph_unit_test(NAME library...)
# Makes one GoogleTest program, NAME_test, from the .cc files in the current directory.
function(epitaph_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main
                                             ${EPITAPH_RAPIDCHECK})
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 300)
endfunction()
