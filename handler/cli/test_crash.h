#pragma once

namespace epitaph {

// What `epitaph check` has a process do: start a second thread, and dereference null.
[[noreturn]] void test_crash();

}  // namespace epitaph
