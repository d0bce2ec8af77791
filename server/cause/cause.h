#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "schema/render/render.h"

namespace epitaph {

// Every name that a rule gives, in order. A query takes any other for a mistake.
inline constexpr auto kCauseNames = std::to_array<std::string_view>({
    "agent_crash",        "array_size",
    "bad_index",          "bit_flip",
    "buffer_overflow",    "changed_archive",
    "collector_crash",    "deadlock",
    "deliberate_trap",    "direct_buffers",
    "division",           "ended_thread",
    "failed_check",       "gc_thrashing",
    "heap_corruption",    "java_heap",
    "jit_code",           "jit_crash",
    "jni_misuse",         "jvm_start",
    "mapped_file_error",  "memory_limit",
    "metaspace",          "misaligned_access",
    "missing_symbol",     "native_memory",
    "not_executable",     "null_call",
    "null_dereference",   "out_of_memory",
    "poisoned_pointer",   "profiler_crash",
    "raised_signal",      "read_only_memory",
    "replaced_handler",   "resource_limit",
    "safepoint",          "sanitizer_finding",
    "sent_signal",        "slow_shutdown",
    "stack_overflow",     "truncated_file",
    "uncaught_exception", "unloaded_library",
    "unsafe_access",      "unsupported_instruction",
    "use_after_free",     "wild_jump",
    "wild_pointer",
});

// The likely cause of a death, or nothing where the report does not support one. It takes
// microseconds, so only its name is stored, for queries. Safe on any report.
std::optional<LikelyCause> likely_cause(const v1::Report& report);

}  // namespace epitaph
