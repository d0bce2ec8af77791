find_package(CURL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
epitaph_layer(operation
              PUBLIC epitaph_admin epitaph_rpc spdlog::spdlog
              PRIVATE CURL::libcurl epitaph_alerts epitaph_http epitaph_postgres epitaph_report
                      epitaph_service epitaph_spool epitaph_text prometheus-cpp::core)

add_executable(epitaph-server main.cc)
target_link_libraries(epitaph-server PRIVATE CLI11::CLI11 epitaph_operation epitaph_spool epitaph_text)
