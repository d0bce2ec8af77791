#include <epitaph/epitaph.h>
#include <stdlib.h>

static void describe(epitaph_output* out, void* balance) {
  epitaph_print(out, "balance: %d", *(int*)balance);
}

int main(void) {
  epitaph_start(NULL);
  epitaph_annotate("tenant", "acme");
  epitaph_breadcrumb("opened the ledger");

  int balance = -3;
  epitaph_mark mark;
  epitaph_mark_push(&mark, "ledger", describe, &balance);
  if (balance < 0) abort();
  epitaph_mark_pop(&mark);
}
