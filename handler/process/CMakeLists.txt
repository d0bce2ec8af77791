epitaph_layer(process PUBLIC epitaph_base PRIVATE epitaph_handoff epitaph_text)

file(RELATIVE_PATH library_directory ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE installation.cc
             PROPERTY COMPILE_DEFINITIONS EPITAPH_LIBRARY_DIRECTORY="${library_directory}")
