#include "schema/render/locks.h"

#include <fmt/core.h>

#include "schema/text/text.h"

namespace epitaph {

std::string lock_text(const v1::Wait& wait) {
  constexpr size_t kLongestName = 200;
  const std::string name = shortened(wait.lock(), kLongestName);
  if (wait.kind() == v1::Wait::CLASS_INITIALIZATION) {
    return "the initialization of " + (name.empty() ? "a class" : name);
  }
  const bool monitor = wait.kind() == v1::Wait::MONITOR;
  const char* noun = monitor ? "monitor" : wait.kind() == v1::Wait::MUTEX ? "mutex" : "lock";
  std::string text = name.empty() ? fmt::format("a {}", noun)
                                  : fmt::format("the {} {}{}", noun, monitor ? "of " : "", name);
  if (wait.address() != 0) text += fmt::format(" ({:#x})", wait.address());
  return text;
}

void put_wait(JsonWriter& json, const v1::Wait& wait) {
  if (wait.kind() != v1::Wait::KIND_UNSPECIFIED) {
    json.field("kind", lower_case(v1::Wait::Kind_Name(wait.kind())));
  }
  json.key("lock").text(wait.lock());
  if (wait.address() != 0) json.field("address", fmt::format("{:#x}", wait.address()));
  if (wait.has_owner_tid()) json.key("owner_tid").number(wait.owner_tid());
}

void put_deadlocks(JsonWriter& json, const v1::Report& report) {
  json.key("deadlocks").array([&] {
    for (const v1::Deadlock& deadlock : report.deadlocks()) {
      json.array([&] {
        for (const int32_t tid : deadlock.tids()) json.number(tid);
      });
    }
  });
}

}  // namespace epitaph
