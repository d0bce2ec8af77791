find_package(SQLite3 REQUIRED)
epitaph_layer(store PUBLIC epitaph_base absl::flat_hash_map
                    PRIVATE epitaph_cause epitaph_spool epitaph_text SQLite::SQLite3
                            Threads::Threads)
