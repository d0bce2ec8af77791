#include <exception>
#include <stdexcept>

#include "victim.h"

namespace ledger {
struct Unbalanced : std::runtime_error {
  using std::runtime_error::runtime_error;
};
}  // namespace ledger

namespace {

NOINLINE void uncaught() { throw ledger::Unbalanced("by 3 cents"); }

void own_terminate() {
  std::set_terminate([] { abort(); });
  uncaught();
}

void caught_then_aborts() {
  try {
    uncaught();
  } catch (const std::exception&) {
    puts("caught");
  }
  abort();
}

}  // namespace

int main(int, char** words) {
  const Situation situations[] = {
      SITUATION(uncaught), SITUATION(own_terminate), SITUATION(caught_then_aborts), {}};
  return play(situations, words[1]);
}
