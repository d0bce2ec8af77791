#include <epitaph/epitaph.h>
#include <stddef.h>

static int* volatile nowhere;

int main(void) {
  epitaph_start(NULL);
  epitaph_annotate("tenant", "acme");
  return *nowhere;
}
