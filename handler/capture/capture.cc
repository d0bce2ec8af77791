#include "handler/capture/capture.h"

#include <fmt/core.h>

#include <csignal>
#include <deque>
#include <map>
#include <ranges>

#include "epitaph/v1/report.pb.h"
#include "handler/arch/arch.h"
#include "handler/capture/dumped_fault.h"
#include "handler/capture/facts.h"
#include "handler/capture/fault_evidence.h"
#include "handler/capture/fault_site.h"
#include "handler/capture/freed_by.h"
#include "handler/capture/go_fault.h"
#include "handler/capture/memory_use.h"
#include "handler/capture/report_locks.h"
#include "handler/capture/running_stacks.h"
#include "handler/capture/sanitizer.h"
#include "handler/capture/stack_writer.h"
#include "handler/capture/steady_locks.h"
#include "handler/symbols/symbolize.h"
#include "handler/unwind/unwinder.h"
#include "schema/fields/missing.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// One system call fetches this many stacks, up to this much of each. The rest comes on demand.
constexpr size_t kStacksPerLoad = 8;
constexpr uint64_t kStackLoadBytes = 32 << 10;
// A crash holds up a restart, so it searches few virtual threads for the locks that they wait for.
constexpr size_t kVirtualThreadsInCrash = 4096;

}  // namespace

struct Capture::State {
  Target& target;
  v1::Report& report;
  CaptureOptions options;
  Modules modules{target};
  std::optional<Unwinder> unwinder;
  DebugFileFinder debug_files{target.file_access(), options.sysroot};

  ProcessFacts facts;
  std::optional<Thread> crashed;
  std::optional<SignalInfo> signal;  // that hit it
  std::optional<FaultEvidence> evidence;
  FreedByReader freed_by;
  StackTable table;
  std::optional<ReportLocks> locks;

  size_t index_of(int32_t tid) const {
    return std::ranges::find(target.threads(), tid, &Thread::tid) - target.threads().begin();
  }

  Fault look_into_dump(const Fault& fault) {
    report.set_message(valid_utf8(abort_message(target, modules)));
    const size_t index = index_of(fault.tid);
    if (index == target.threads().size()) return fault;
    return original_fault(target, modules, target.threads()[index], fault);
  }

  Fault find_failed_thread(const Fault& fault) {
    const size_t index = index_of(fault.tid);
    if (!unwinder || index == target.threads().size()) return fault;
    const auto& registers = target.threads()[index].registers;
    const auto tid =
        registers ? unwinder->thread_out_of_memory(*registers, fault.announces) : std::nullopt;
    return tid ? Fault{.tid = *tid} : fault;
  }

  void describe_fault(const Fault& fault) {
    if (fault.signal) add_signal(*fault.signal, fault.tid, *report.mutable_signal());
    const size_t index = index_of(fault.tid);
    if (index == target.threads().size()) return;
    crashed = fault.registers ? Thread{fault.tid, fault.registers, fault.interrupted}
                              : target.threads()[index];
    if (!crashed->registers || !fault.signal) return;

    if (fault.signal->number == SIGABRT) {
      if (const auto first = fault_under_go_panic(target, modules, *crashed)) {
        report.clear_signal();
        return describe_fault(*first);
      }
    }
    signal = fault.signal;
    add_fault_site(target, *signal, *crashed->registers, *report.mutable_signal());
  }

  void gather_evidence() {
    if (crashed && report.message().empty() && report.kind() != v1::Report::SNAPSHOT &&
        (!signal || signal->number == SIGABRT)) {
      report.set_message(sanitizer_finding(target, modules));
    }
    if (!signal) return;
    if (unwinder) freed_by.add(target, modules, *unwinder, *signal, table, report);
    evidence.emplace(target, modules, unwinder ? &*unwinder : nullptr, *crashed->registers, *signal,
                     report);
  }

  void load_stacks(std::span<const Thread* const> batch) {
    std::vector<AddressRange> stacks;
    for (const Thread* thread : batch) {
      const auto& registers = thread->registers;
      const Mapping* mapping = registers ? modules.find_mapping(registers->sp()) : nullptr;
      if (!mapping || !mapping->writable) continue;
      const Address sp = registers->sp();
      stacks.push_back(
          {sp - std::min<uint64_t>(arch_of(target.cpu()).red_zone, sp - mapping->range.start),
           sp + std::min(kStackLoadBytes, mapping->range.end - sp)});
    }
    target.load_stacks(stacks);
  }

  void add_thread(const Thread& thread, bool late, Deadline deadline, WalkedStack& stack) {
    const bool unmounted = thread.tid < 0 && unwinder;
    if (!thread.registers && !unmounted) {
      stack = {{}, {WalkEnd::kNoRegisters}};
    } else if (late) {
      stack = {{}, {WalkEnd::kTimeLimit}};
    } else if (unmounted) {
      unwinder->walk_unmounted(thread.tid, stack);
    } else if (unwinder) {
      unwinder->walk(thread.tid, *thread.registers, thread.interrupted, deadline, stack);
    } else {
      options.walker(thread, deadline, stack);
    }
    v1::Thread& out = *report.add_threads();
    out.set_tid(thread.tid);
    out.set_stack(table.add(stack));
    out.set_crashed(crashed && thread.tid == crashed->tid);
    out.set_unmounted(unmounted);
    if (unwinder && !late) unwinder->describe_thread(out);
    locks->add_wait(out);
  }

  std::vector<const Thread*> crashed_first() const {
    std::vector<const Thread*> order;
    if (crashed) order.push_back(&*crashed);
    for (const Thread& thread : target.threads()) {
      if (!crashed || thread.tid != crashed->tid) order.push_back(&thread);
    }
    return order;
  }

  // Returns the threads that the report is to have, in order. Most of the time is left for them.
  std::vector<const Thread*> read_locks(const std::vector<const Thread*>& threads,
                                        Deadline deadline) {
    LockLimits limits{Deadline::after(deadline.left() / 4)};
    if (report.has_signal()) limits.virtual_threads = kVirtualThreadsInCrash;
    locks.emplace(unwinder ? read_steady_locks(target, *unwinder, threads, limits) : LockGraph());
    locks->add_deadlocks(report);
    locks->hold_modules(modules);
    return locks->order(threads, crashed ? &*crashed : nullptr);
  }

  // Returns how many there was no time to walk.
  size_t add_threads(Deadline deadline) {
    const std::vector<const Thread*> order = read_locks(crashed_first(), deadline);
    WalkedStack stack;
    size_t unwalked = 0;
    for (std::span rest = order; !rest.empty();) {
      const auto batch = rest.first(std::min(rest.size(), kStacksPerLoad));
      rest = rest.subspan(batch.size());
      const bool late = report.threads_size() > 0 && deadline.passed();
      if (late) unwalked += batch.size();
      if (!late && unwinder) load_stacks(batch);
      for (const Thread* thread : batch) add_thread(*thread, late, deadline, stack);
    }
    // Last, so that a live target has had time to read these ahead.
    for (int at = 0; at < report.threads_size(); ++at) {
      v1::Thread& thread = *report.mutable_threads(at);
      if (!thread.name().empty() || thread.unmounted()) continue;
      thread.set_name(valid_utf8(target.thread_name(
          thread.crashed() ? index_of(thread.tid()) : order[at] - target.threads().data())));
      const auto& registers = order[at]->registers;
      if (unwinder && registers && !deadline.passed())
        unwinder->complete_name(thread, registers->sp());
    }
    return unwalked;
  }

  void add_unstopped_threads(Deadline deadline) {
    std::map<int32_t, size_t> indexes;
    for (const Thread& thread : target.threads()) indexes.emplace(thread.tid, indexes.size());
    for (const int32_t tid : unwinder->recorded_threads()) indexes.emplace(tid, SIZE_MAX);
    std::deque<Thread> threads;
    std::vector<const Thread*> all;
    for (const int32_t tid : std::views::keys(indexes))
      all.push_back(&threads.emplace_back(Thread{tid}));
    std::vector<int32_t> tids;
    WalkedStack from_heap;
    for (const Thread* thread : read_locks(all, deadline)) {
      // At once, before a collection can move it.
      if (thread->tid < 0) add_thread(*thread, deadline.passed(), deadline, from_heap);
      if (thread->tid >= 0) tids.push_back(thread->tid);
    }
    const auto add = [&](int32_t tid, const WalkedStack& stack) {
      v1::Thread& out = *report.add_threads();
      out.set_tid(tid);
      out.set_stack(table.add(stack));
      locks->add_wait(out);
      if (deadline.passed()) return;
      unwinder->describe_thread(out);
      if (out.name().empty() && indexes[tid] != SIZE_MAX) {
        out.set_name(valid_utf8(target.thread_name(indexes[tid])));
        if (const auto now = target.registers_now(tid)) unwinder->complete_name(out, now->sp());
      }
    };
    if (options.threads == CaptureOptions::Threads::kRunning) {
      return walk_running_threads(target, *unwinder, tids, deadline, add);
    }
    WalkedStack stack;
    for (const int32_t tid : tids) {
      stack = {{}, {WalkEnd::kTimeLimit}};
      if (!deadline.passed()) unwinder->walk_from_records(tid, target.cpu(), deadline, stack);
      add(tid, stack);
    }
  }
};

Capture::Capture(Target& target, const std::optional<Fault>& fault, Deadline deadline,
                 v1::Report& report, CaptureOptions options)
    : state_(new State{target, report, std::move(options)}) {
  State& state = *state_;
  if (!state.options.walker) {
    state.unwinder.emplace(target.cpu(), target.memory(), state.modules).describe_process(report);
  }
  if (fault) {
    state.describe_fault(fault->dumped               ? state.look_into_dump(*fault)
                         : !fault->announces.empty() ? state.find_failed_thread(*fault)
                                                     : *fault);
  }
  using Threads = CaptureOptions::Threads;
  const size_t unwalked =
      state.options.threads == Threads::kStopped ? state.add_threads(deadline) : 0;
  state.gather_evidence();
  if (state.options.memory && state.unwinder) {
    // First, so that what a running target maps meanwhile is not left over as other memory.
    const MemoryFacts totals = target.memory_facts();
    const MemoryLayout layout = state.unwinder->locate_memory(deadline);
    add_memory_parts(target, state.modules, layout, totals, report);
  }
  if (state.options.threads == Threads::kRunning || state.options.threads == Threads::kKilled) {
    state.add_unstopped_threads(deadline);
  }
  if (state.options.heap && state.unwinder) state.unwinder->describe_heap(report, deadline);
  for (const WalkedFrame* frame : state.table.frames()) {
    if (const Module* module = module_of(state.modules, *frame)) state.modules.hold(*module);
  }
  state.facts = target.facts();
  add_memory(state.facts.memory, report);
  for (const Lack& lack : target.lacks()) add_missing(report, lack.what, lack.why);
  if (unwalked > 0) {
    add_missing(report, fmt::format("stacks of {} threads", unwalked), "time ran out");
  }
}

Capture::~Capture() = default;

void Capture::finish() {
  State& state = *state_;
  v1::Report& report = state.report;
  add_process(state.facts, report);
  if (state.options.local) add_host(report);
  report.mutable_host()->set_arch(arch_of(state.target.cpu()).name);
  if (state.crashed && state.crashed->registers) {
    add_registers(*state.crashed->registers, *report.mutable_threads(0));
  }
  write_stacks(state.table, state.modules, report);
  if (state.evidence) state.evidence->finish(state.target, report);
  state.freed_by.drop_if_overrun(report);
  ReportLocks::name_mutexes(state.modules, report);
  for (const Lack& lack : state.modules.lacks()) add_missing(report, lack.what, lack.why);
}

SymbolLookup Capture::symbols(Deadline deadline) {
  return [&state = *state_, deadline](uint32_t number, std::span<const uint64_t> addresses) {
    const Module& module = *state.modules.all()[number];
    const ElfFile* file = state.modules.file(module);
    if (!file)
      return ModuleSymbols{.symbols = std::vector(addresses.size(), Symbol{{SourceFrame()}})};
    return symbolize(*file, {&state.debug_files, state.modules.file_path(module), module.build_id},
                     addresses, deadline);
  };
}

}  // namespace epitaph
