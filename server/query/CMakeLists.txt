epitaph_layer(query PUBLIC epitaph_api epitaph_store absl::time
                    PRIVATE epitaph_cause epitaph_render epitaph_spool epitaph_text Boost::headers
                            PkgConfig::re2)
