# A project that uses the client: an installed one or, given EPITAPH_URL, one that it fetches.
cmake_minimum_required(VERSION 3.25)
project(Consumer C CXX)

if(EPITAPH_URL)
  include(FetchContent)
  FetchContent_Declare(epitaph GIT_REPOSITORY ${EPITAPH_URL} GIT_TAG ${EPITAPH_COMMIT})
  FetchContent_MakeAvailable(epitaph)
else()
  find_package(Epitaph 0.1 REQUIRED)
endif()

foreach(library client client_static)
  add_executable(with_${library} consumer.c)
  target_link_libraries(with_${library} PRIVATE epitaph::${library})
endforeach()
