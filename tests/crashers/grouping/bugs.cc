// Usage: grouping_bugs BUG DEPTH main|thread
// Reaches the bug through DEPTH recursive calls, on the main thread or on another.
#include <sys/mman.h>
#include <unistd.h>

#include <cassert>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#define APART __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

namespace {

int* volatile nothing = nullptr;
void (*volatile no_function)() = nullptr;
volatile int zero = 0;
volatile int sink = 0;
char buffer[4096];

APART void read_null() { sink = *nothing; }
APART void write_null() { *nothing = 1; }
APART void copy_header() { memcpy(buffer, nothing, 64 + getpid() % 2000); }
APART void copy_payload() { memcpy(nothing, buffer, 64 + getpid() % 2000); }
APART void measure_name() { sink = static_cast<int>(strlen(reinterpret_cast<char*>(nothing))); }
APART void give_up_on_config() {
  sink = 1;
  abort();
}
APART void give_up_on_disk() {
  sink = 2;
  abort();
}
APART void check(bool balance) {
  assert(!balance || zero > 0);
  assert(zero == 7);
}
APART void assert_balance() { check(true); }
APART void assert_version() { check(false); }
APART void free_twice() {
  void* volatile block = malloc(getpid() % 2 ? 24 : 2000);
  void* volatile neighbour = malloc(24);
  free(block);
  free(block);
  free(neighbour);
}
APART void parse_order() { throw std::runtime_error("order " + std::to_string(getpid())); }
APART void parse_refund() { throw std::runtime_error("refund " + std::to_string(getpid())); }
APART void divide() {
  sink = getpid() / zero;
  raise(SIGFPE);  // for CPUs on which that does not trap
}
APART void trap() { __builtin_trap(); }
APART void call_null() { no_function(); }
APART void read_past_file() {
  const int file = memfd_create("empty", 0);
  sink = *static_cast<volatile int*>(mmap(nullptr, 4096, PROT_READ, MAP_SHARED, file, 0));
}

APART void walk_tree() {
  sink = sink + 1;
  walk_tree();
  sink = 3;
}
APART void parse_value();
APART void parse_array() {
  parse_value();
  sink = 4;
}
APART void parse_value() {
  parse_array();
  sink = 5;
}

INLINED void update_price() { nothing[1] = 1; }
INLINED void update_stock() { nothing[2] = zero; }
APART void update(bool price) { price ? update_price() : update_stock(); }
APART void sell() { update(zero == 0); }
APART void restock() { update(zero != 0); }

const std::map<std::string, void (*)()>& bugs() {
  static const std::map<std::string, void (*)()> all = {{"read_null", read_null},
                                                        {"write_null", write_null},
                                                        {"copy_header", copy_header},
                                                        {"copy_payload", copy_payload},
                                                        {"measure_name", measure_name},
                                                        {"give_up_on_config", give_up_on_config},
                                                        {"give_up_on_disk", give_up_on_disk},
                                                        {"assert_balance", assert_balance},
                                                        {"assert_version", assert_version},
                                                        {"free_twice", free_twice},
                                                        {"parse_order", parse_order},
                                                        {"parse_refund", parse_refund},
                                                        {"divide", divide},
                                                        {"trap", trap},
                                                        {"call_null", call_null},
                                                        {"read_past_file", read_past_file},
                                                        {"walk_tree", walk_tree},
                                                        {"parse_value", parse_value},
                                                        {"update_price", sell},
                                                        {"update_stock", restock}};
  return all;
}

APART void descend(void (*bug)(), int depth) {
  depth > 0 ? descend(bug, depth - 1) : bug();
  sink = 6;
}

APART void serve(const char* name, int depth) { descend(bugs().at(name), depth); }

}  // namespace

int main(int, char** argv) {
  const auto run = [&] { serve(argv[1], std::stoi(argv[2])); };
  std::string_view(argv[3]) == "thread" ? std::thread(run).join() : run();
}
