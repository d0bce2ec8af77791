// Annotations, breadcrumbs and memory ranges. No writer ever waits for another.
#pragma once

#include <stddef.h>

#include "epitaph/epitaph.h"

namespace epitaph::client {

epitaph_annotation* find_annotation(const char* key, size_t size);
void set_annotation(epitaph_annotation* annotation, const char* value, size_t size);

// With `on_thread` false it shows among the process's annotations.
epitaph_token push_annotation(const char* key, size_t key_size, const char* value, size_t size,
                              bool on_thread);
void pop_annotation(epitaph_token token);

void add_breadcrumb(const char* text, size_t size);

epitaph_token add_range(const char* name, size_t name_size, const void* address, size_t size);
void remove_range(epitaph_token token);

}  // namespace epitaph::client
