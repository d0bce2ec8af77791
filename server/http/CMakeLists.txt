find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
epitaph_layer(http PUBLIC epitaph_api epitaph_transport
                   PRIVATE epitaph_render epitaph_spool epitaph_text Boost::headers CURL::libcurl
                           absl::strings OpenSSL::SSL PkgConfig::re2 Threads::Threads)
# Beast's templates are slow to compile at -O2, and the time goes to queries, not to them.
set_source_files_properties(http_server.cc PROPERTIES COMPILE_OPTIONS -O1)

set(web ${PROJECT_SOURCE_DIR}/web)
set(assets ${CMAKE_CURRENT_BINARY_DIR}/dashboard_assets.cc)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*)
add_custom_command(
  OUTPUT ${assets}
  COMMAND ${web}/install
  COMMAND node ${web}/build.js ${assets}
  DEPENDS ${web_sources} ${web}/build.js ${web}/package-lock.json ${web}/tsconfig.json
  WORKING_DIRECTORY ${web})
target_sources(epitaph_http PRIVATE ${assets})
