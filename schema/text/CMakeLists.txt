find_package(utf8cpp REQUIRED)
epitaph_layer(text PRIVATE fmt::fmt utf8cpp)
