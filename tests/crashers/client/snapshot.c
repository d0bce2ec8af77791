// The test builds this in many ways. The snapshot is in tail position, which invites a jump.
#include <epitaph/epitaph.h>

__attribute__((noinline)) int watchdog(const char* reason) {
  return epitaph_snapshot(reason);  // the first frame
}

int main(int count, char** words) {
  epitaph_start(0);
  return watchdog(words[count - 1]) == 0 ? 0 : 1;
}
