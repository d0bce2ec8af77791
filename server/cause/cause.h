#pragma once

#include <optional>

#include "schema/render/render.h"

namespace epitaph {

// The likely cause of a death, or nothing where the report does not support one. It takes
// microseconds, so only its name is stored, for queries. Safe on any report.
std::optional<LikelyCause> likely_cause(const v1::Report& report);

}  // namespace epitaph
