// Parks under C++ frames whose names and inlined calls are awkward to find in DWARF.
#include <unistd.h>

namespace shop {

volatile int open = 1;

template <typename Action>
struct Runner {
  [[gnu::always_inline]] void operator()(Action action) const {
    action(open);
    open = 1;
  }
};

namespace {
struct Till {
  [[gnu::always_inline]] static void idle(int count) {
    [count]() __attribute__((always_inline)) {
      while (open == count) pause();
    }();
  }
};
}  // namespace

class Cart {
 public:
  [[gnu::always_inline]] static void wait(int count) {
    if (write(STDOUT_FILENO, "ready\n", 6) < 0) return;
    Till::idle(count);
  }

  [[gnu::noinline]] void total(long) const {
    Runner<void (*)(int)>()(+[](int count) __attribute__((noinline)) {
      wait(count);
      open = 1;
    });
  }
};

}  // namespace shop

int main(int count, char**) {
  shop::Cart().total(count);
  return shop::open;
}
