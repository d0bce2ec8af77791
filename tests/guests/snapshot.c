#include <epitaph/epitaph.h>

__attribute__((noipa)) void watchdog(void) {
  epitaph_snapshot("late");
  __asm__ volatile("" ::: "memory");
}

int main(void) {
  epitaph_start(0);
  watchdog();
  return 0;
}
