#include "handler/capture/capture.h"

#include <fmt/core.h>

#include <csignal>

#include "epitaph/v1/report.pb.h"
#include "handler/arch/arch.h"
#include "handler/capture/dumped_fault.h"
#include "handler/capture/facts.h"
#include "handler/capture/fault_site.h"
#include "handler/capture/stack_writer.h"
#include "handler/unwind/unwinder.h"
#include "schema/redact/redact.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// One system call fetches this many stacks, up to this much of each. The rest comes on demand.
constexpr size_t kStacksPerLoad = 8;
constexpr uint64_t kStackLoadBytes = 32 << 10;

struct CapturedThread {
  int32_t tid = 0;
  uint32_t stack = 0;
  std::string name;
  std::optional<JavaThreadFacts> java;
};

void add_jvm(const JvmFacts& facts, v1::Report& report) {
  v1::Jvm& jvm = *report.mutable_jvm();
  jvm.set_version(valid_utf8(facts.version));
  jvm.set_name(valid_utf8(facts.name));
  jvm.set_collector(valid_utf8(facts.collector));
  jvm.set_command(valid_utf8(facts.command));
  for (const std::string& option : facts.options) jvm.add_options(valid_utf8(option));
  jvm.set_max_heap_bytes(facts.max_heap_bytes);
  if (!facts.unwalkable.empty()) add_lack({"Java frames", facts.unwalkable}, report);
  if (!facts.doubt.empty()) add_lack({"certainty of Java frames", facts.doubt}, report);
}

void add_thread(const CapturedThread& thread, v1::Thread& out) {
  out.set_tid(thread.tid);
  out.set_name(valid_utf8(thread.name));
  if (!thread.java) return;
  for (const std::string& name : thread.java->full_names) {
    if (thread.name.empty() || !name.starts_with(thread.name)) continue;
    return out.set_name(valid_utf8(name));
  }
  out.set_java_state(thread.java->java_state);
  out.set_vm_state(thread.java->vm_state);
  if (!thread.java->compiling.empty()) out.set_compiling(valid_utf8(thread.java->compiling));
  if (thread.java->virtual_thread) out.set_virtual_thread(valid_utf8(*thread.java->virtual_thread));
}

}  // namespace

struct Capture::State {
  Target& target;
  v1::Report& report;
  Redactor& redactor;
  CaptureOptions options;
  Modules modules{target};
  Unwinder unwinder{target.cpu(), target.memory(), modules};
  std::optional<JvmFacts> jvm = unwinder.jvm();

  ProcessFacts facts;
  std::optional<Thread> crashed;
  std::string crashed_code;
  StackTable table;
  std::vector<CapturedThread> threads;
  std::optional<StackWriter> writer;
  std::vector<Lack> lacks;

  size_t index_of(int32_t tid) const {
    return std::ranges::find(target.threads(), tid, &Thread::tid) - target.threads().begin();
  }

  Fault look_into_dump(const Fault& fault) {
    report.set_message(valid_utf8(abort_message(target, modules)));
    const size_t index = index_of(fault.tid);
    if (index == target.threads().size()) return fault;
    return original_fault(target, modules, target.threads()[index], fault);
  }

  void describe_fault(const Fault& fault) {
    if (fault.signal) add_signal(*fault.signal, fault.tid, *report.mutable_signal());
    const size_t index = index_of(fault.tid);
    if (index == target.threads().size()) return;
    crashed = fault.registers ? Thread{fault.tid, fault.registers} : target.threads()[index];
    if (!crashed->registers || !fault.signal) return;

    const Registers& registers = *crashed->registers;
    add_fault_site(target, *fault.signal, registers, *report.mutable_signal());
    // The pc is past the instruction after a trap, and unrelated to a signal that was sent.
    const Mapping* code = modules.find_mapping(registers.pc());
    if (fault.signal->code > 0 && fault.signal->number != SIGTRAP &&
        fault.signal->number != SIGSYS && code && code->executable) {
      crashed_code = read_code(target.memory(), registers.pc());
    }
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

  void walk(const Thread& thread, bool late, Deadline deadline, WalkedStack& stack) {
    if (thread.registers && !late) {
      unwinder.walk(thread.tid, *thread.registers, thread.interrupted, deadline, stack);
    } else {
      stack = {{}, {thread.registers ? WalkEnd::kTimeLimit : WalkEnd::kNoRegisters}};
    }
    CapturedThread& captured = threads.emplace_back(CapturedThread{thread.tid, table.add(stack)});
    const Address sp = thread.registers ? thread.registers->sp() : Address();
    if (!late) captured.java = unwinder.java_thread(thread.tid, sp);
    if (captured.java) captured.name = std::move(captured.java->name);
  }

  // Returns how many there was no time for.
  size_t walk_all(std::span<const Thread* const> rest, Deadline deadline) {
    threads.reserve(rest.size());
    WalkedStack stack;
    size_t unwalked = 0;
    while (!rest.empty()) {
      const auto batch = rest.first(std::min(rest.size(), kStacksPerLoad));
      rest = rest.subspan(batch.size());
      const bool late = !threads.empty() && deadline.passed();
      if (late) unwalked += batch.size();
      if (!late) load_stacks(batch);
      for (const Thread* thread : batch) walk(*thread, late, deadline, stack);
    }
    writer.emplace(table, modules, options);
    return unwalked;
  }

  void write_threads() {
    size_t over_budget = 0;
    for (const CapturedThread& thread : threads) {
      v1::Thread& out = *report.add_threads();
      add_thread(thread, out);
      out.set_crashed(crashed && &thread == &threads.front());
      if (out.crashed() && crashed->registers) add_registers(*crashed->registers, out);
      if (const auto stack = writer->write(thread.stack, report)) {
        out.set_stack(*stack);
      } else {
        ++over_budget;
      }
    }
    if (over_budget == 0) return;
    lacks.push_back({fmt::format("stacks of {} threads", over_budget),
                     fmt::format("the others fill the report's {} bytes", options.stack_bytes)});
  }
};

Capture::Capture(Target& target, v1::Report& report, Redactor& redactor, CaptureOptions options)
    : state_(new State{target, report, redactor, std::move(options)}) {}

Capture::~Capture() = default;

void Capture::rehearse(std::span<const Thread> running, Deadline deadline) {
  State& state = *state_;
  std::vector<const Thread*> order;
  order.reserve(running.size());
  for (const Thread& thread : running) order.push_back(&thread);
  state.walk_all(order, deadline);
  state.writer.reset();
  state.threads.clear();
  state.table = {};
}

void Capture::catch_up() {
  state_->modules.refresh();
  state_->unwinder.target_has_run();
}

void Capture::describe(const std::optional<Fault>& fault) {
  State& state = *state_;
  if (fault) state.describe_fault(fault->dumped ? state.look_into_dump(*fault) : *fault);
}

void Capture::unwind(Deadline deadline) {
  State& state = *state_;
  const std::span<const Thread> all = state.target.threads();
  std::vector<const Thread*> order;
  order.reserve(all.size());
  if (state.crashed) order.push_back(&*state.crashed);
  for (const Thread& thread : all) {
    if (!state.crashed || thread.tid != state.crashed->tid) order.push_back(&thread);
  }
  const size_t unwalked = state.walk_all(order, deadline);
  // Last, so that a live target has had time to read these ahead.
  state.facts = state.target.facts();
  add_memory(state.facts.memory, state.report);
  for (size_t at = 0; at < order.size(); ++at) {
    if (!state.threads[at].name.empty()) continue;
    const bool is_crashed = state.crashed && at == 0;
    state.threads[at].name = state.target.thread_name(is_crashed ? state.index_of(order[at]->tid)
                                                                 : order[at] - all.data());
  }
  state.lacks = state.target.lacks();
  if (unwalked > 0) {
    state.lacks.push_back({fmt::format("stacks of {} threads", unwalked), "time ran out"});
  }
}

void Capture::finish(Deadline deadline) {
  State& state = *state_;
  v1::Report& report = state.report;
  add_process(state.facts, report);
  if (state.jvm) add_jvm(*state.jvm, report);
  if (state.options.local) add_host(report);
  report.mutable_host()->set_arch(arch_of(state.target.cpu()).name);
  if (!state.crashed_code.empty()) {
    report.mutable_signal()->set_instruction(
        disassemble(state.target.cpu(), state.crashed_code, state.crashed->registers->pc()));
  }
  add_modules(state.modules, report);
  state.writer->symbolize(deadline, report);
  if (deadline.passed()) state.lacks.push_back({"some source lines", "time ran out"});
  state.write_threads();
  for (const Lack& lack : state.lacks) add_lack(lack, report);
  state.redactor.redact(report);
}

}  // namespace epitaph
