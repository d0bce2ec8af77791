// The C API, compiled once for each library.
//
// A process has one client. The loader sees to that among shared copies. A static copy looks for a
// shared one, such as `epitaph run` preloads, and leaves the work to it.
#include <string.h>
#include <unistd.h>

#include "client/safe/callbacks.h"
#include "client/safe/crash.h"
#include "client/safe/exports.h"
#include "client/safe/state.h"
#include "client/setup/start.h"
#include "client/setup/threads.h"
#include "epitaph/epitaph.h"

// Fills in a Client. Only the shared library has it. Another layout needs another name.
extern "C" EPITAPH_API void epitaph_client_1(void* client);

namespace epitaph::client {
namespace {

struct Client {
  decltype(&client::start) start;
  decltype(&client::first_displaced) first_displaced;
  decltype(&client::reinstall) reinstall;
  decltype(&client::cover_thread) cover_thread;
  decltype(&client::find_annotation) find_annotation;
  decltype(&client::set_annotation) set_annotation;
  decltype(&client::push_annotation) push_annotation;
  decltype(&client::pop_annotation) pop_annotation;
  decltype(&client::add_breadcrumb) add_breadcrumb;
  decltype(&client::add_range) add_range;
  decltype(&client::remove_range) remove_range;
  decltype(&client::push_mark) push_mark;
  decltype(&client::pop_mark) pop_mark;
  decltype(&client::add_callback) add_callback;
  decltype(&client::remove_callback) remove_callback;
  decltype(&client::report_snapshot) report_snapshot;
};

constexpr Client kOwnClient = {start,           first_displaced, reinstall,       cover_thread,
                               find_annotation, set_annotation,  push_annotation, pop_annotation,
                               add_breadcrumb,  add_range,       remove_range,    push_mark,
                               pop_mark,        add_callback,    remove_callback, report_snapshot};

#ifdef EPITAPH_SHARED

constexpr Client the_client = kOwnClient;

// glibc runs this before every other initializer, even its own, which sets `environ`. musl passes
// no arguments, and has set it.
[[gnu::constructor]] void start_if_preloaded(int, char**, char** environment) {
  // LD_PRELOAD may name another copy, by the same file name.
  if (find_from(first_module(), "epitaph_client_1") != epitaph_client_1) return;
  start_preloaded(environ != nullptr ? environ : environment);
}

#else

Client the_client = kOwnClient;

[[gnu::constructor(101)]] void find_shared_copy() {
  if (void* found = find_from(first_module(), "epitaph_client_1")) {
    reinterpret_cast<void (*)(void*)>(found)(&the_client);
  }
}

#endif

size_t size_of(const char* text) { return text != nullptr ? strlen(text) : 0; }

}  // namespace
}  // namespace epitaph::client

using epitaph::client::size_of;
using epitaph::client::the_client;

#ifdef EPITAPH_SHARED

void epitaph_client_1(void* client) { *static_cast<epitaph::client::Client*>(client) = the_client; }
#endif

int epitaph_start(const epitaph_options* options) { return the_client.start(options); }
int epitaph_displaced() { return the_client.first_displaced(); }
void epitaph_reinstall() { the_client.reinstall(); }
int epitaph_cover_thread() { return the_client.cover_thread(); }

void epitaph_annotate(const char* key, const char* value) {
  the_client.set_annotation(epitaph_annotation_find(key), value, size_of(value));
}

epitaph_annotation* epitaph_annotation_find(const char* key) {
  return the_client.find_annotation(key, size_of(key));
}

void epitaph_annotation_set(epitaph_annotation* annotation, const char* value, size_t size) {
  the_client.set_annotation(annotation, value, size);
}

epitaph_token epitaph_annotation_push(const char* key, const char* value) {
  return the_client.push_annotation(key, size_of(key), value, size_of(value), true);
}

void epitaph_annotation_pop(epitaph_token token) { the_client.pop_annotation(token); }
void epitaph_breadcrumb(const char* text) { the_client.add_breadcrumb(text, size_of(text)); }

epitaph_token epitaph_range_add(const char* name, const void* address, size_t size) {
  return the_client.add_range(name, size_of(name), address, size);
}

void epitaph_range_remove(epitaph_token token) { the_client.remove_range(token); }

void epitaph_mark_push(epitaph_mark* mark, const char* name, epitaph_callback callback,
                       void* data) {
  *mark = {nullptr, name, callback, data};
  the_client.push_mark(mark);
}

void epitaph_mark_pop(epitaph_mark* mark) { the_client.pop_mark(mark); }

int epitaph_callback_add(epitaph_mark* mark, const char* name, epitaph_callback callback,
                         void* data) {
  *mark = {nullptr, name, callback, data};
  return the_client.add_callback(mark);
}

void epitaph_callback_remove(epitaph_mark* mark) { the_client.remove_callback(mark); }

extern "C" int epitaph_snapshot_from(const char* reason, void*, void*,
                                     const epitaph::handoff::Context& caller) {
  return the_client.report_snapshot(reason, caller);
}
