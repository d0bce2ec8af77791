find_package(OpenSSL REQUIRED)
epitaph_layer(transport PUBLIC epitaph_channel PRIVATE OpenSSL::SSL spdlog::spdlog Threads::Threads)
