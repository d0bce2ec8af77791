// Dies in the way that its first argument names.
#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <epitaph/epitaph.hpp>
#include <string>

namespace {

constexpr const char* kMarkup = "<img src=x onerror=alert(1)>";

void (*volatile unset_callback)() = nullptr;
volatile int zero = 0;
volatile size_t too_long = 64;
pthread_barrier_t all_started;

[[gnu::noinline]] void copy_name() {
  char name[8];
  void* volatile target = name;
  std::memset(target, 'x', too_long);
  asm volatile("" : : : "memory");
}

// Each value of `path` gives another stack.
[[gnu::noinline]] int park(uintptr_t path) {
  if (path == 0) {
    pthread_barrier_wait(&all_started);
    return pause();
  }
  return path % 2 == 0 ? park(path / 2) % 3 : park(path / 2) % 5;
}

void start_threads(int count, int stacks) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 16);
  pthread_barrier_init(&all_started, nullptr, count + 1);
  for (int i = 0; i < count; ++i) {
    pthread_t thread;
    const auto run = [](void* path) {
      return reinterpret_cast<void*>(park(reinterpret_cast<uintptr_t>(path)));
    };
    if (pthread_create(&thread, &attributes, run, reinterpret_cast<void*>(i % stacks)) != 0)
      _exit(3);
    pthread_setname_np(thread, ("worker-" + std::to_string(i)).c_str());
  }
  pthread_barrier_wait(&all_started);
}

void crash_among_markup() {
  pthread_setname_np(pthread_self(), "<b>main</b>");
  epitaph_annotate("<i>key</i>", kMarkup);
  epitaph_breadcrumb(kMarkup);
  epitaph_range_add("bytes", "\0\1\2<u>", 6);
  auto describe = [](epitaph::Output& out) { out.print("<script>alert(2)</script>"); };
  const epitaph::CallbackMark mark(kMarkup, describe);
  unset_callback();
}

}  // namespace

int main(int count, char** arguments) {
  const std::string fault = count > 1 ? arguments[1] : "";
  if (fault == "threads") start_threads(5000, 2000);
  if (fault == "markup") crash_among_markup();
  if (fault == "smash") copy_name();
  if (fault == "divide") return count / zero;
  if (fault == "trap") __builtin_trap();
#ifdef __x86_64__
  // 3DNow!, which no current CPU has.
  if (fault == "instruction") asm volatile("femms");
#endif
  unset_callback();
  return 0;
}
