/* Epitaph's client, for C99 and later. epitaph.hpp adds C++ wrappers.
 *
 * Every function is thread-safe and may be called before epitaph_start. All but those of the first
 * section are async-signal-safe. Text is copied, except the names of callbacks. Text past a limit
 * is cut, and the report marks the cut. */
#ifndef EPITAPH_EPITAPH_H
#define EPITAPH_EPITAPH_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EPITAPH_API __attribute__((visibility("default")))

/* Starting */

/* A field that is null or 0 comes from the environment variable named beside it. */
typedef struct epitaph_options {
  const char* service;   /* EPITAPH_SERVICE */
  const char* release;   /* EPITAPH_RELEASE */
  const char* socket;    /* EPITAPH_SOCKET: a sidecar. Without one, the client starts a handler */
  const char* handler;   /* EPITAPH_HANDLER: the `epitaph` program to start */
  const char* directory; /* EPITAPH_DIR, for a handler that the client starts */
  const char* server;    /* EPITAPH_SERVER, likewise */
  unsigned timeout_ms;   /* EPITAPH_TIMEOUT_MS: the longest wait for the handler; 20,000 */
} epitaph_options;

/* Catches fatal signals and connects to a handler. `options` may be null. Returns 0, or an errno
 * value after one line on stderr; the program can run on either way. A later call takes new labels
 * and replaces a handler that has gone. */
EPITAPH_API int epitaph_start(const epitaph_options* options);

/* Returns a fatal signal whose handler someone has replaced since epitaph_start, or 0. */
EPITAPH_API int epitaph_displaced(void);

/* Wraps such handlers. They still run first, and a crash is reported if they do not recover. */
EPITAPH_API void epitaph_reinstall(void);

/* Gives the calling thread an alternate signal stack, so that its stack overflow is reported.
 * It is for threads older than epitaph_start, after which it can be called. Returns 0 or ENOMEM. */
EPITAPH_API int epitaph_cover_thread(void);

/* State that the handler reads. Keys and names hold 56 bytes. */

/* Sets one of the process's 256 annotations to 508 bytes at most. A null value removes it. */
EPITAPH_API void epitaph_annotate(const char* key, const char* value);

/* The same, without the search for the key. A handle is valid for ever, and may be null. */
typedef struct epitaph_annotation epitaph_annotation;
EPITAPH_API epitaph_annotation* epitaph_annotation_find(const char* key);
EPITAPH_API void epitaph_annotation_set(epitaph_annotation* annotation, const char* value,
                                        size_t size);

/* Stands for something to be taken back, once. 0 when there was no room for it. */
typedef uint64_t epitaph_token;

/* Annotates the calling thread, with 244 bytes at most. The process has room for 8,192. */
EPITAPH_API epitaph_token epitaph_annotation_push(const char* key, const char* value);
EPITAPH_API void epitaph_annotation_pop(epitaph_token token);

/* Adds 232 bytes at most, with the time and the thread, to a ring of the latest 256. */
EPITAPH_API void epitaph_breadcrumb(const char* text);

/* Has the handler copy the first 64 KiB of this memory into each report. There is room for 64. */
EPITAPH_API epitaph_token epitaph_range_add(const char* name, const void* address, size_t size);
EPITAPH_API void epitaph_range_remove(epitaph_token token);

/* Callbacks. Each runs at a crash or a snapshot, on the thread that caused it, and writes a blob of
 * 16 KiB at most. It should be async-signal-safe. One that faults or takes over 500 ms is
 * abandoned, and keeps what it wrote. */

typedef struct epitaph_output epitaph_output;
typedef void (*epitaph_callback)(epitaph_output* out, void* data);

/* Like printf, without %n, %m, positions and wide characters. */
EPITAPH_API void epitaph_print(epitaph_output* out, const char* format, ...)
    __attribute__((format(printf, 2, 3)));
EPITAPH_API void epitaph_vprint(epitaph_output* out, const char* format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
EPITAPH_API void epitaph_write(epitaph_output* out, const void* bytes, size_t size);

/* The caller's storage for one callback. It and the name stay in place while it is registered. */
typedef struct epitaph_mark {
  struct epitaph_mark* outer;
  const char* name;
  epitaph_callback callback;
  void* data;
} epitaph_mark;

/* A callback for the calling thread. The innermost runs first. A pop also drops those inside it. */
EPITAPH_API void epitaph_mark_push(epitaph_mark* mark, const char* name, epitaph_callback callback,
                                   void* data);
EPITAPH_API void epitaph_mark_pop(epitaph_mark* mark);

/* A callback for every thread, run after the thread's own. Returns 0, or ENOSPC after 32. Removal
 * waits for a run on another thread to end. */
EPITAPH_API int epitaph_callback_add(epitaph_mark* mark, const char* name,
                                     epitaph_callback callback, void* data);
EPITAPH_API void epitaph_callback_remove(epitaph_mark* mark);

/* Snapshots */

/* Files a report whose first frame is the caller, and returns 0 once the threads have been read.
 * Otherwise returns EAGAIN (after five, one is allowed every ten seconds), EBUSY (another report is
 * being made), ENOTCONN (there is no handler) or ETIMEDOUT. */
EPITAPH_API int epitaph_snapshot(const char* reason);

/* The barrier keeps the call from becoming a jump, which would take the caller off the stack. */
#define epitaph_snapshot(reason)                            \
  __extension__({                                           \
    const int epitaph_result_ = (epitaph_snapshot)(reason); \
    __asm__ __volatile__("" : : "i"(__LINE__) : "memory");  \
    epitaph_result_;                                        \
  })

#ifdef __cplusplus
}
#endif

#endif
