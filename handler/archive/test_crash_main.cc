// What the static handler crashes for `epitaph check`.
#include <epitaph/epitaph.h>

#include "handler/cli/test_crash.h"

int main() {
  epitaph_start(nullptr);
  epitaph::test_crash();
}
