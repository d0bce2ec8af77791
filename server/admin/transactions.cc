#include "server/admin/transactions.h"

#include <thread>

namespace epitaph {
namespace {

constexpr size_t kRemovalStep = 2048;

Status outcome(const Result<>& transaction, Status status) {
  if (transaction) return status;
  const auto& [message, code] = transaction.error();
  return {code == E2BIG ? Status::Code::kInvalidArgument : Status::Code::kUnavailable, message};
}

}  // namespace

Status reading(Store& store, const std::function<Status(Reader&)>& body) {
  Status status;
  const auto read = store.read([&](Reader& reader) { status = body(reader); });
  return outcome(read, status);
}

Status writing(Store& store, const std::function<Status(Writer&)>& body) {
  Status status;
  const auto written = store.write([&](Writer& writer) { status = body(writer); });
  return outcome(written, status);
}

Status freeing(Store& store, const std::function<Status(Writer&)>& body) {
  Status status;
  const auto written = store.free_space([&](Writer& writer) { status = body(writer); });
  return outcome(written, status);
}

void make_way() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

Status free_reports(Store& store, Removal removal, std::span<const int64_t> numbers,
                    uint64_t& count) {
  for (size_t step = kRemovalStep; !numbers.empty(); make_way()) {
    const auto part = numbers.first(std::min(step, numbers.size()));
    size_t changed = 0;
    const auto freed = store.free_space(
        [&](Writer& writer) { changed = (writer.*removal)({part.begin(), part.end()}); });
    if (freed) {
      count += changed;
      numbers = numbers.subspan(part.size());
      step = std::min(2 * step, kRemovalStep);
    } else if (freed.error().system_code == ENOSPC && part.size() > 1) {
      step = (part.size() + 3) / 4;
    } else {
      return outcome(freed, {});
    }
  }
  return {};
}

}  // namespace epitaph
