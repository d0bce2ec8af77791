// Built against musl, as a program on Alpine is.
#include <stdio.h>

static int* volatile nowhere;

int main(void) {
  puts("open");
  fflush(stdout);
  return *nowhere;
}
