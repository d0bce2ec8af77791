#include "server/admin/retention.h"

#include <algorithm>

#include "server/admin/transactions.h"

namespace epitaph {
namespace {

constexpr size_t kStep = 500;

// A time and a sequence number.
using Position = std::pair<int64_t, int64_t>;

// The reports that may expire and are older than the time, oldest first.
std::vector<Position> candidates(Snapshot& snapshot, int64_t before_us) {
  struct Ends {
    Position first{INT64_MAX, INT64_MAX};
    Position latest{-1, -1};
  };
  std::vector<Ends> ends(snapshot.last_group() + size_t{1});
  Filter filter;
  filter.require(Field::kStored, 1);
  const Selection selection = select_all(snapshot, filter);
  const auto for_each_report = [&](auto visit) {
    for (const auto& [segment, rows] : selection) {
      const auto groups = snapshot.column(segment, Field::kGroup);
      const auto times = snapshot.times(segment);
      for (const uint16_t row : rows) {
        if (groups[row] < ends.size())
          visit(ends[groups[row]], Position{times[row], segment.sequence(row)});
      }
    }
  };
  for_each_report([](Ends& group, Position position) {
    group = {std::min(group.first, position), std::max(group.latest, position)};
  });
  std::vector<Position> found;
  for_each_report([&](const Ends& group, Position position) {
    if (position.first < before_us && position != group.first && position != group.latest) {
      found.push_back(position);
    }
  });
  std::ranges::sort(found);
  return found;
}

}  // namespace

Status apply_retention(Store& store, Retention retention, const std::stop_token& stop,
                       uint64_t& expired) {
  const int64_t too_old_us = retention.max_age_us ? now_us() - retention.max_age_us : 0;
  const auto too_large = [&](uint64_t bytes) {
    return retention.max_bytes && bytes > retention.max_bytes;
  };
  std::vector<Position> oldest;
  Status status = reading(store, [&](Snapshot& snapshot) -> Status {
    const int64_t before_us = too_large(snapshot.sql().used_bytes()) ? INT64_MAX : too_old_us;
    if (before_us > 0) oldest = candidates(snapshot, before_us);
    return {};
  });
  for (size_t next = 0; status && next < oldest.size() && !stop.stop_requested();) {
    if (next > 0) make_way();
    status = writing(store, [&](Edit& edit) -> Status {
      for (size_t done = 0; done < kStep && next < oldest.size(); ++done, ++next) {
        if (oldest[next].first >= too_old_us && done % 8 == 0 && !too_large(edit.used_bytes())) {
          oldest.clear();
        } else if (const auto before = edit.report(oldest[next].second)) {
          ReportRecord after = *before;
          after.stored = false;
          edit.change(*before, after);
          expired += before->stored;
        }
      }
      edit.sql().shrink();
      return {};
    });
  }
  return status;
}

}  // namespace epitaph
