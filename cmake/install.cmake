# What `cmake --install` installs. Nothing records the prefix, so an installation can be moved.
include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/Epitaph)

# epitaph_manual(NAME SECTION PAGE SUMMARY COMPONENT): docs/PAGE.md as a man page.
function(epitaph_manual name section page summary component)
  find_program(EPITAPH_LOWDOWN lowdown REQUIRED)
  set(directory ${PROJECT_BINARY_DIR}/share/man/man${section})
  set(heading ${PROJECT_BINARY_DIR}/man/${name}.${section}.md)
  file(CONFIGURE OUTPUT ${heading} CONTENT "# NAME\n\n${name} - ${summary}\n\n# DESCRIPTION\n")
  file(MAKE_DIRECTORY ${directory})
  add_custom_command(
    OUTPUT ${directory}/${name}.${section}
    COMMAND sed -e 1d -e "s/^##/#/" ${PROJECT_SOURCE_DIR}/docs/${page}.md
            | cat ${heading} -
            | ${EPITAPH_LOWDOWN} -s -Tman -M title=${name} -M section=${section}
                                 -M "source=Epitaph ${PROJECT_VERSION}" -o ${directory}/${name}.${section}
    DEPENDS ${heading} ${PROJECT_SOURCE_DIR}/docs/${page}.md
    VERBATIM)
  add_custom_target(manual_${name}_${section} ALL DEPENDS ${directory}/${name}.${section})
  install(FILES ${directory}/${name}.${section}
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()

function(epitaph_licence package component)
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/${package} RENAME copyright
          COMPONENT ${component})
endfunction()

# The units expect the programs in /usr/bin, where the packages put them.
function(epitaph_units component)
  list(TRANSFORM ARGN PREPEND deploy/systemd/)
  install(FILES ${ARGN} DESTINATION lib/systemd/system COMPONENT ${component})
endfunction()

install(TARGETS epitaph_client epitaph_client_static EXPORT Epitaph COMPONENT client)
install(DIRECTORY client/include/ TYPE INCLUDE COMPONENT client)
install(EXPORT Epitaph NAMESPACE epitaph:: FILE EpitaphConfig.cmake
        DESTINATION ${package_directory} COMPONENT client)
write_basic_package_version_file(EpitaphConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/EpitaphConfigVersion.cmake
        DESTINATION ${package_directory} COMPONENT client)
file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/package/epitaph.pc.in epitaph.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/epitaph.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT client)
if(EPITAPH_JAVAC)
  install(FILES ${PROJECT_BINARY_DIR}/lib/epitaph.jar
          DESTINATION ${CMAKE_INSTALL_DATADIR}/java COMPONENT client)
endif()

if(EPITAPH_HANDLER)
  install(TARGETS epitaph epitaph-upload COMPONENT handler)
  install(FILES handler/gdb/pns.py DESTINATION ${CMAKE_INSTALL_DATADIR}/epitaph COMPONENT handler)
  epitaph_manual(epitaph 1 handler "record crashes with Java and native stacks" handler)
  epitaph_manual(epitaph 3 native-programs "the C and C++ interface of the crash handler" handler)
  epitaph_licence(epitaph handler)
  # deploy/package writes those of the libraries that are linked statically.
  install(DIRECTORY ${PROJECT_BINARY_DIR}/licenses DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/epitaph
          COMPONENT handler OPTIONAL)
  epitaph_units(handler epitaph.service epitaph.socket)
endif()

if(EPITAPH_SERVER)
  install(TARGETS crashctl COMPONENT crashctl)
  epitaph_manual(crashctl 1 crashctl "read and triage crash reports" crashctl)
  epitaph_licence(crashctl crashctl)
  set(completions ${PROJECT_BINARY_DIR}/completions)
  add_custom_command(
    OUTPUT ${completions}/crashctl ${completions}/_crashctl ${completions}/crashctl.fish
    COMMAND ${CMAKE_COMMAND} -E make_directory ${completions}
    COMMAND crashctl completion bash > ${completions}/crashctl
    COMMAND crashctl completion zsh > ${completions}/_crashctl
    COMMAND crashctl completion fish > ${completions}/crashctl.fish
    DEPENDS crashctl)
  add_custom_target(crashctl_completions ALL DEPENDS ${completions}/crashctl)
  install(FILES ${completions}/crashctl
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT crashctl)
  install(FILES ${completions}/_crashctl
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions COMPONENT crashctl)
  install(FILES ${completions}/crashctl.fish
          DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d COMPONENT crashctl)

  install(TARGETS epitaph-server COMPONENT server)
  install(DIRECTORY schema/proto/epitaph TYPE INCLUDE COMPONENT server)
  epitaph_manual(epitaph-server 1 server "store, group and serve crash reports" server)
  epitaph_licence(epitaph-server server)
  epitaph_units(server epitaph-server.service)
endif()
