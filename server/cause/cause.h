#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "schema/render/render.h"

namespace epitaph {

// Every name that a rule gives, in order. A query takes any other for a mistake.
inline constexpr auto kCauseNames = std::to_array<std::string_view>(
    {"array_size",         "buffer_overflow",  "deadlock",
     "direct_buffers",     "division",         "gc_thrashing",
     "heap_corruption",    "java_heap",        "jit_code",
     "jit_crash",          "jvm_start",        "mapped_file_error",
     "memory_limit",       "metaspace",        "native_memory",
     "null_call",          "null_dereference", "out_of_memory",
     "resource_limit",     "safepoint",        "sent_signal",
     "slow_shutdown",      "stack_overflow",   "truncated_file",
     "uncaught_exception", "unsafe_access",    "unsupported_instruction", "use_after_free"});

// The likely cause of a death, or nothing where the report does not support one. It takes
// microseconds, so only its name is stored, for queries. Safe on any report.
std::optional<LikelyCause> likely_cause(const v1::Report& report);

}  // namespace epitaph
