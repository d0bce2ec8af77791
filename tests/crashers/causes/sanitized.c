// Two bugs for AddressSanitizer.
#include <stdlib.h>

__attribute__((noinline)) int read_freed(volatile int* number) { return *number; }
__attribute__((noinline)) void write_past_end(volatile int* number) { number[1] = 1; }

int main(int count, char** arguments) {
  (void)arguments;
  int* number = malloc(sizeof *number);
  if (count > 1) write_past_end(number);
  free(number);
  return read_freed(number) + 1;
}
