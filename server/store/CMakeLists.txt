find_package(SQLite3 REQUIRED)
epitaph_layer(store PUBLIC epitaph_base PRIVATE epitaph_text SQLite::SQLite3 Threads::Threads)
