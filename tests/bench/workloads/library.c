// One frame, in a library of which the workload loads many copies.

void pass_through(void (*next)(unsigned, long), unsigned seed, long depth) {
  next(seed, depth);
  __asm__ volatile("" ::: "memory");
}
