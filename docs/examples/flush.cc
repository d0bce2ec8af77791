#include <epitaph/epitaph.hpp>
#include <vector>

struct Entry {
  int* field;
  int value;
};

void flush(const std::vector<Entry>& buffer) {
  auto describe = [&](epitaph::Output& out) {
    for (const Entry& entry : buffer) {
      out.print("%p <- %d\n", static_cast<void*>(entry.field), entry.value);
    }
  };
  epitaph::CallbackMark mark("store-buffer", describe);
  for (const Entry& entry : buffer) *entry.field = entry.value;
}

int main() {
  epitaph_start(nullptr);
  epitaph::ScopedAnnotation phase("phase", "flush");
  int field = 0;
  flush({{&field, 1}, {reinterpret_cast<int*>(0x10), 2}});
}
