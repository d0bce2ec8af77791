// Puts two frames of its own between its caller and a callback.

static __attribute__((noipa)) void library_private(void (*callback)(void)) {
  callback();
  __asm__ volatile("" ::: "memory");
}

void library_entry(void (*callback)(void)) {
  library_private(callback);
  __asm__ volatile("" ::: "memory");
}
