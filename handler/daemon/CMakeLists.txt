epitaph_layer(daemon
  PUBLIC epitaph_worker epitaph_spool epitaph_watch
  PRIVATE epitaph_fields epitaph_capture epitaph_live epitaph_process epitaph_redact epitaph_report epitaph_text
          epitaph_render epitaph_ingest_messages Boost::headers)
