#include <benchmark/benchmark.h>

#include <cstring>
#include <ctime>
#include <epitaph/epitaph.hpp>

namespace {

constexpr char kText[] = "thirty-two bytes of a state text";

template <typename Call>
void add(const char* name, Call call) {
  const auto loop = [call](benchmark::State& state) {
    for ([[maybe_unused]] auto round : state) {
      call();
      benchmark::ClobberMemory();
    }
  };
  benchmark::RegisterBenchmark(name, loop)->Threads(1)->Threads(2);
}

}  // namespace

int main(int count, char** words) {
  if (epitaph_start(nullptr) != 0) return 1;
  add("memcpy", [] {
    char copy[32];
    size_t size = sizeof copy;
    // So that it is a call.
    benchmark::DoNotOptimize(size);
    benchmark::DoNotOptimize(std::memcpy(copy, kText, size));
  });
  add("clock", [] {
    timespec now;
    benchmark::DoNotOptimize(clock_gettime(CLOCK_REALTIME, &now));
  });
  add("handle", [handle = epitaph::Annotation("handle")] { handle.set({kText, 32}); });
  add("key", [] { epitaph_annotate("tenant", kText); });
  add("scope", [] { const epitaph::ScopedAnnotation scope("request", kText); });
  add("breadcrumb", [] { epitaph_breadcrumb(kText); });
  add("mark", [] { const epitaph::CallbackMark mark("mark", [](epitaph::Output&) {}); });
  benchmark::Initialize(&count, words);
  benchmark::RunSpecifiedBenchmarks();
}
