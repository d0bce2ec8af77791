foreach(package schema client handler server)
  epitaph_add_directories(${package})
endforeach()
