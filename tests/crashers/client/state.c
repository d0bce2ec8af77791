// Annotations, breadcrumbs, memory ranges and snapshots, through the C API.
#define _GNU_SOURCE
#include <epitaph/epitaph.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "victim.h"

static char ledger[8] = "old";
static pthread_barrier_t annotated;

static void* annotating(void* unused) {
  epitaph_annotation_push("request", "other thread's");
  pthread_barrier_wait(&annotated);
  pause();
  return unused;
}

static void set_state(void) {
  epitaph_annotate("tenant", "initech");
  epitaph_annotate("tenant", "acme");
  epitaph_annotate("removed", "x");
  epitaph_annotate("removed", NULL);
  epitaph_annotation_set(epitaph_annotation_find("handle"), "42 and more", 2);
  epitaph_breadcrumb("opened the ledger");
  epitaph_annotation_push("request", "outer");
  epitaph_annotation_push("request", "inner");
  const epitaph_token left = epitaph_annotation_push("left", "scope");
  epitaph_annotation_pop(left);
  epitaph_annotation_push("stale", "token");
  epitaph_annotation_pop(left);
  epitaph_range_remove(epitaph_range_add("removed", ledger, 1));
  epitaph_range_add("ledger", ledger, 3);
  memcpy(ledger, "new", 4);
  pthread_barrier_init(&annotated, NULL, 2);
  start_thread(annotating, NULL);
  pthread_barrier_wait(&annotated);
}

static void crashes(void) {
  set_state();
  dereference_null();
}

static void killed(void) {
  set_state();
  wait_for_test();
}

static void forks(void) {
  set_state();
  int gate[2];
  if (pipe(gate) != 0) abort();
  char byte;
  if (fork() == 0) {
    epitaph_annotate("child", "yes");
    epitaph_breadcrumb("in the child");
    if (read(gate[0], &byte, 1) == 1) dereference_null();
  }
  epitaph_annotate("tenant", "parent's");
  if (write(gate[1], "", 1) == 1) wait(NULL);
  abort();
}

static void exceeds_limits(void) {
  static char text[70000];
  for (size_t n = 0; n + 3 < sizeof text; n += 3) memcpy(text + n, "\u20ac", 4);
  epitaph_annotate("long", text);
  epitaph_annotation_push("long", text);
  epitaph_range_add("long", text, sizeof text);
  char* page = mmap(NULL, 1 << 17, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(page + (1 << 16), 1 << 16);
  epitaph_range_add("half there", page + (1 << 16) - 4, 8);
  for (int n = 0; n < 300; ++n) {
    char key[16];
    snprintf(key, sizeof key, "%d", n);
    epitaph_annotate(key, "");
    epitaph_breadcrumb(key);
  }
  epitaph_breadcrumb(text);
  dereference_null();
}

// A whole value is one letter, repeated as many times as that letter says.
static void* writing(void* seed) {
  char text[256];
  for (size_t n = (size_t)seed;; ++n) {
    const size_t letter = n % 26;
    memset(text, 'a' + (int)letter, sizeof text);
    text[100 + letter] = '\0';
    epitaph_annotate("contended", text);
    epitaph_breadcrumb(text);
    epitaph_annotation_pop(epitaph_annotation_push("scoped", text));
    if (n == (size_t)seed + 1000) pthread_barrier_wait(&annotated);
  }
  return NULL;
}

static void races(void) {
  pthread_barrier_init(&annotated, NULL, 5);
  for (size_t n = 0; n < 4; ++n) start_thread(writing, (void*)(n * 7));
  pthread_barrier_wait(&annotated);
  for (int n = 0; n < 4; ++n) epitaph_snapshot("racing");
  raise(SIGKILL);
}

static void faults_while_writing(void) {
  epitaph_annotate("tenant", "acme");
  epitaph_annotation_set(epitaph_annotation_find("tenant"), (const char*)8, 16);
}

static void snapshots(void) {
  for (int n = 0; n < 7; ++n) {
    const int result = epitaph_snapshot("watchdog");
    puts(result == 0 ? "filed" : result == EAGAIN ? "limited" : strerror(result));
  }
}

static void* overflowing(void* unused) {
  recurse(0);
  return unused;
}

static void thread_overflow(void) { pthread_join(start_thread(overflowing, NULL), NULL); }

int main(int count, char** words) {
  static const struct Situation kSituations[] = {
      SITUATION(crashes),        SITUATION(killed),          SITUATION(forks),
      SITUATION(exceeds_limits), SITUATION(races),           SITUATION(faults_while_writing),
      SITUATION(snapshots),      SITUATION(thread_overflow), {0}};
  epitaph_breadcrumb("before the start");
  epitaph_start(NULL);
  if (epitaph_start(NULL) != 0) return 3;
  return play(kSituations, count > 1 ? words[1] : NULL);
}
