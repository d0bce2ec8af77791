#include "server/admin/transactions.h"

#include <thread>

#include "server/store/rollup.h"

namespace epitaph {
namespace {

Status outcome(const Result<>& transaction, Status status) {
  return transaction ? std::move(status)
                     : Status{Status::Code::kUnavailable, transaction.error().message};
}

}  // namespace

Status reading(Store& store, const std::function<Status(Snapshot&)>& body) {
  Status status;
  const auto read = store.read([&](Snapshot& snapshot) { status = body(snapshot); });
  return outcome(read, status);
}

Status writing(Store& store, const std::function<Status(Edit&)>& body) {
  Status status;
  const auto written = store.write([&](Edit& edit) { status = body(edit); });
  return outcome(written, status);
}

void make_way() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

Status restore_rollups(Store& store) {
  std::vector<int64_t> runs;
  Status status = reading(store, [&](Snapshot& snapshot) -> Status {
    for (size_t shard = 0; shard < snapshot.frontier().size(); ++shard) {
      std::ranges::copy(snapshot.runs_to_roll_up(shard), std::back_inserter(runs));
    }
    return {};
  });
  for (size_t next = 0; status && next < runs.size(); ++next) {
    make_way();
    status = writing(store, [&](Edit& edit) -> Status {
      if (!has_rollups(edit.sql(), runs[next])) save_rollups(edit.sql(), runs[next]);
      return {};
    });
  }
  return status;
}

std::vector<int64_t> sequences_of(const Selection& selection) {
  std::vector<int64_t> sequences;
  for (const auto& [segment, rows] : selection) {
    for (const uint16_t row : rows) sequences.push_back(segment.sequence(row));
  }
  return sequences;
}

Status in_steps(Store& store, std::span<const int64_t> sequences, size_t step,
                const std::function<void(Edit&, std::span<const int64_t>)>& body) {
  for (size_t first = 0; first < sequences.size(); first += step) {
    if (first > 0) make_way();
    const auto part = sequences.subspan(first, std::min(step, sequences.size() - first));
    if (auto written = store.write([&](Edit& edit) { body(edit, part); }); !written) {
      return outcome(written, {});
    }
  }
  return restore_rollups(store);
}

}  // namespace epitaph
