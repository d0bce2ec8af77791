// Which group a report belongs to, and what its arrival means for that group.
#pragma once

#include <string_view>

#include "server/grouping/signature.h"
#include "server/store/writer.h"

namespace epitaph {

struct Placement {
  const GroupRecord& group;
  bool is_new;
};

// Finds or makes the signature's group.
Placement place(Writer& writer, const Signature& signature);

// Places a stored report again. A group that is made for it takes over the state of its old one.
const GroupRecord& place_again(Writer& writer, const Signature& signature,
                               const std::string& old_group);

// Whether this crash shows that the bug of a resolved group is back.
bool is_regression(Reader& reader, const GroupRecord& group, const ReportRecord& report);

}  // namespace epitaph
