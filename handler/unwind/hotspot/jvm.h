#pragma once

#include "handler/unwind/hotspot/code_cache.h"
#include "handler/unwind/hotspot/decoder.h"
#include "handler/unwind/hotspot/java_threads.h"
#include "handler/unwind/hotspot/stub_names.h"
#include "handler/unwind/jvm_facts.h"

namespace epitaph::hotspot {

// What stays the same for as long as a JVM runs.
struct Jvm {
  Jvm(Cpu cpu, Memory& memory, Modules& modules, const Module& libjvm);
  Jvm(const Jvm&) = delete;

  JvmFacts facts() const;

  const Cpu cpu;
  const Peek peek;
  Modules& modules;
  const Module& libjvm;
  const VmTables tables;
  Layout layout;
  mutable StubNames stubs{peek, layout, modules, libjvm};
  // Those that have been looked up, by names that are constants. They are never unloaded.
  mutable std::unordered_map<std::string_view, Address> boot_classes;
};

// Views of a JVM that hold only while it is stopped.
struct StoppedJvm {
  explicit StoppedJvm(const Jvm& running) : jvm(running) {}
  StoppedJvm(const StoppedJvm&) = delete;

  const Jvm& jvm;
  const Peek peek = jvm.peek;
  const Layout& layout = jvm.layout;
  const Address call_stub_return = peek.pointer(layout.call_stub_return);
  Methods methods{peek, layout};
  CodeCache code{peek, layout};
  Decoder decoder{jvm.cpu, peek.memory()};
  JavaHeap heap{peek, jvm.tables, layout, methods};
  JavaThreads threads{peek, layout, methods, heap};
};

}  // namespace epitaph::hotspot
