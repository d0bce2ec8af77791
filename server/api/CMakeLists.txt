epitaph_layer(api PUBLIC epitaph_base epitaph_ingest_messages epitaph_admin_messages
                  PRIVATE epitaph_text)
