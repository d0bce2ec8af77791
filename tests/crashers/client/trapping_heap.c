// Crashes with an allocator that from then on ends the process, with status 99, when it is called.
#include "victim.h"

static volatile int armed;
static _Alignas(16) char heap[1 << 20];
static size_t used;

void* malloc(size_t size) {
  if (armed) _exit(99);
  void* block = heap + used;
  used += (size + 15) / 16 * 16;
  return block;
}

void free(void* block) {
  if (armed && block) _exit(99);
}

void* calloc(size_t count, size_t size) { return malloc(count * size); }

void* realloc(void* block, size_t size) {
  void* bigger = malloc(size);
  return block ? memmove(bigger, block, size) : bigger;
}

int main(int count, char** words) {
  armed = 1;
  if (count > 1 && strcmp(words[1], "aborts") == 0) abort();
  dereference_null();
}
