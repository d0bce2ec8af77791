// The parts of a process's resident memory.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "epitaph/v1/report.pb.h"

namespace epitaph {

struct MemoryPart {
  std::string_view name;   // for scripts, and in MemoryUse.grew
  std::string_view words;  // for people
  uint64_t (v1::MemoryParts::*bytes)() const;

  uint64_t of(const v1::MemoryParts& parts) const { return (parts.*bytes)(); }
};

constexpr std::array<MemoryPart, 8> kMemoryParts = {{
    {"java_heap", "Java heap", &v1::MemoryParts::java_heap},
    {"metaspace", "metaspace", &v1::MemoryParts::metaspace},
    {"code_cache", "code cache", &v1::MemoryParts::code_cache},
    {"thread_stacks", "thread stacks", &v1::MemoryParts::thread_stacks},
    {"direct_buffers", "direct buffers", &v1::MemoryParts::direct_buffers},
    {"malloc", "malloc", &v1::MemoryParts::malloc},
    {"other", "other memory", &v1::MemoryParts::other},
    // Last, since the others reach a limit without it.
    {"mapped_files", "mapped files", &v1::MemoryParts::mapped_files},
}};

// Null for an unknown name.
constexpr const MemoryPart* find_memory_part(std::string_view name) {
  for (const MemoryPart& part : kMemoryParts) {
    if (part.name == name) return &part;
  }
  return nullptr;
}

inline uint64_t total_of(const v1::MemoryParts& parts) {
  uint64_t total = 0;
  for (const MemoryPart& part : kMemoryParts) total += part.of(parts);
  return total;
}

// The kernel drops pages of files before it kills.
inline uint64_t held_of(const v1::MemoryParts& parts) {
  return total_of(parts) - parts.mapped_files();
}

// Whether the last reading found its cgroup so full that a process can stall there.
inline bool is_at_limit(const v1::MemoryUse& memory) {
  return memory.has_parts() && memory.cgroup_limit_bytes() != 0 &&
         memory.cgroup_usage_bytes() >= memory.cgroup_limit_bytes() / 100 * 99;
}

}  // namespace epitaph
