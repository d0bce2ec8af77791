#include "client/api.h"

#include <dlfcn.h>
#include <string.h>

#include "client/safe/callbacks.h"
#include "client/safe/crash.h"
#include "client/safe/state.h"
#include "client/setup/settings.h"
#include "client/setup/stacks.h"
#include "client/setup/start.h"

namespace epitaph::client {

extern "C" EPITAPH_API const Client epitaph_client_1 = {
    start,           first_displaced, reinstall,       cover_thread,
    find_annotation, set_annotation,  push_annotation, pop_annotation,
    add_breadcrumb,  add_range,       remove_range,    push_mark,
    pop_mark,        add_callback,    remove_callback, report_snapshot};

const Client* the_client = &epitaph_client_1;

namespace {

size_t size_of(const char* text) { return text != nullptr ? strlen(text) : 0; }

[[gnu::constructor(101)]] void at_load() {
  const KeepErrno keep_errno;
  if (const void* first = dlsym(RTLD_DEFAULT, "epitaph_client_1")) {
    the_client = static_cast<const Client*>(first);
  } else {
    dlerror();
  }
  if (preloaded()) the_client->start(nullptr);
}

}  // namespace

extern "C" {

int epitaph_start(const epitaph_options* options) { return the_client->start(options); }
int epitaph_displaced() { return the_client->first_displaced(); }
void epitaph_reinstall() { the_client->reinstall(); }
int epitaph_cover_thread() { return the_client->cover_thread(); }

void epitaph_annotate(const char* key, const char* value) {
  the_client->set_annotation(the_client->find_annotation(key, size_of(key)), value, size_of(value));
}

epitaph_annotation* epitaph_annotation_find(const char* key) {
  return the_client->find_annotation(key, size_of(key));
}

void epitaph_annotation_set(epitaph_annotation* annotation, const char* value, size_t size) {
  the_client->set_annotation(annotation, value, size);
}

epitaph_token epitaph_annotation_push(const char* key, const char* value) {
  return the_client->push_annotation(key, size_of(key), value, size_of(value), true);
}

void epitaph_annotation_pop(epitaph_token token) { the_client->pop_annotation(token); }
void epitaph_breadcrumb(const char* text) { the_client->add_breadcrumb(text, size_of(text)); }

epitaph_token epitaph_range_add(const char* name, const void* address, size_t size) {
  return the_client->add_range(name, size_of(name), address, size);
}

void epitaph_range_remove(epitaph_token token) { the_client->remove_range(token); }

void epitaph_mark_push(epitaph_mark* mark, const char* name, epitaph_callback callback,
                       void* data) {
  *mark = {nullptr, name, callback, data};
  the_client->push_mark(mark);
}

void epitaph_mark_pop(epitaph_mark* mark) { the_client->pop_mark(mark); }

int epitaph_callback_add(epitaph_mark* mark, const char* name, epitaph_callback callback,
                         void* data) {
  *mark = {nullptr, name, callback, data};
  return the_client->add_callback(mark);
}

void epitaph_callback_remove(epitaph_mark* mark) { the_client->remove_callback(mark); }

int epitaph_snapshot_from(const char* reason, void*, void*, const handoff::Context& caller) {
  return the_client->report_snapshot(reason, caller);
}

}  // extern "C"
}  // namespace epitaph::client
