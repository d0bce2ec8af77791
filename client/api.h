// A process has one client, even when it holds several copies of this code: say, one linked in
// statically and one that `epitaph run` preloads. Every copy's API leads to the first one's.
#pragma once

#include <stddef.h>

#include "epitaph/epitaph.h"
#include "schema/handoff/region.h"

namespace epitaph::client {

// Exported as epitaph_client_1. Another layout needs another name.
struct Client {
  int (*start)(const epitaph_options*);
  int (*first_displaced)();
  void (*reinstall)();
  int (*cover_thread)();
  epitaph_annotation* (*find_annotation)(const char*, size_t);
  void (*set_annotation)(epitaph_annotation*, const char*, size_t);
  epitaph_token (*push_annotation)(const char*, size_t, const char*, size_t, bool);
  void (*pop_annotation)(epitaph_token);
  void (*add_breadcrumb)(const char*, size_t);
  epitaph_token (*add_range)(const char*, size_t, const void*, size_t);
  void (*remove_range)(epitaph_token);
  void (*push_mark)(epitaph_mark*);
  void (*pop_mark)(epitaph_mark*);
  int (*add_callback)(epitaph_mark*);
  void (*remove_callback)(epitaph_mark*);
  int (*report_snapshot)(const char*, const handoff::Context&);
};

extern const Client* the_client;

}  // namespace epitaph::client
