// Leaves a thread unjoined or, with an argument, reads past the end of an array.
#include <array>
#include <thread>

int main(int count, char**) {
  const std::array<int, 2> values{};
  const std::thread worker([] {});
  return values[count];
}
