pkg_check_modules(libunwind_ptrace REQUIRED IMPORTED_TARGET libunwind-ptrace)
epitaph_layer(live PUBLIC epitaph_target
              PRIVATE epitaph_arch epitaph_symbols epitaph_text PkgConfig::libunwind_ptrace
                      Threads::Threads)
