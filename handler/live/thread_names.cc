#include "handler/live/thread_names.h"

#include <fcntl.h>

#include <algorithm>

#include "schema/base/unique_fd.h"

namespace epitaph {

ThreadNames::ThreadNames(int tasks, std::span<const pid_t> tids)
    : tasks_(tasks), slots_(tids.size()) {
  for (size_t index = 0; index < tids.size(); ++index) slots_[index].tid = tids[index];
}

void ThreadNames::read_ahead() {
  for (size_t end = slots_.size(); end > asked_; --end) {
    Slot& slot = slots_[end - 1];
    slot.name = read_name(slot.tid);
    slot.ready = true;
  }
}

std::string ThreadNames::get(size_t index) {
  const Slot& slot = slots_[index];
  if (slot.ready) return slot.name.data();
  asked_ = std::max(asked_.load(), index + 1);
  return read_name(slot.tid).data();
}

ThreadNames::Name ThreadNames::read_name(pid_t tid) const {
  const UniqueFd file(
      openat(tasks_, (std::to_string(tid) + "/comm").c_str(), O_RDONLY | O_CLOEXEC));
  Name name{};
  const ssize_t size = file ? read(file.get(), name.data(), name.size()) : 0;
  if (size > 0) name[size - 1] = '\0';  // a line feed
  return name;
}

}  // namespace epitaph
