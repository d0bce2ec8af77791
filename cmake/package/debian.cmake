# Three Debian packages: the client with the handler, crashctl, and the server.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Epitaph maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Crash handler for JVMs and native programs")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(client_build ${PROJECT_SOURCE_DIR}/build-client-glibc)
if(CMAKE_CROSSCOMPILING)
  # deploy/package has dpkg's tools read the sysroot's database.
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE $ENV{DEB_HOST_ARCH})
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_SYSROOT}/lib/${CMAKE_LIBRARY_ARCHITECTURE}
      ${CMAKE_SYSROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
  string(APPEND client_build -${CMAKE_SYSTEM_PROCESSOR})
endif()

set(CPACK_DEBIAN_HOST_PACKAGE_NAME epitaph)
set(CPACK_DEBIAN_HOST_PACKAGE_DEPENDS libzydis4.0)
set(CPACK_DEBIAN_HOST_PACKAGE_RECOMMENDS "crashctl, libc6-dbg")
set(CPACK_DEBIAN_HOST_DESCRIPTION "The client library and the handler.")
set(CPACK_DEBIAN_CRASHCTL_PACKAGE_NAME crashctl)
set(CPACK_DEBIAN_CRASHCTL_DESCRIPTION "Reads crash reports, from this host or from a server.")
set(CPACK_DEBIAN_SERVER_PACKAGE_NAME epitaph-server)
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS tzdata)
set(CPACK_DEBIAN_SERVER_PACKAGE_RECOMMENDS crashctl)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "Stores and groups a fleet's reports, and serves the dashboard.")

# The client is loaded into other people's images, so it comes from the build against an old glibc.
set(CPACK_COMPONENTS_PORTABLE client)
set(CPACK_COMPONENTS_ALL handler crashctl server)
set(CPACK_INSTALL_CMAKE_PROJECTS ${client_build} Epitaph PORTABLE / ${PROJECT_BINARY_DIR} Epitaph ALL /)

include(CPack)
cpack_add_component(client GROUP host)
cpack_add_component(handler GROUP host)
