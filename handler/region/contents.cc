#include "handler/region/contents.h"

#include <cxxabi.h>

#include <bit>
#include <csignal>
#include <map>

#include "epitaph/v1/report.pb.h"
#include "handler/region/copying.h"
#include "handler/region/pieces.h"
#include "handler/region/vm_message.h"
#include "handler/target/memory.h"
#include "schema/fields/missing.h"
#include "schema/handoff/messages.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using handoff::State;

// A client writes a size of at most one more than the capacity.
template <uint32_t N>
bool sound(const handoff::Text<N>& text) {
  return text.size <= N + 1;
}

template <uint32_t N>
bool cut(const handoff::Text<N>& text) {
  return text.size > N;
}

// A cut leaves up to three bytes of a character behind.
template <uint32_t N>
std::string text_of(const handoff::Text<N>& text) {
  std::string_view bytes = bytes_of(text);
  for (size_t back = 1; cut(text) && back <= 3; ++back) {
    const auto byte = static_cast<uint8_t>(bytes[N - back]);
    if (byte < 0x80) break;
    if (byte < 0xc0) continue;
    if (static_cast<size_t>(std::countl_one(byte)) > back) bytes.remove_suffix(back);
    break;
  }
  return valid_utf8(bytes);
}

// For text whose field has no flag for truncation.
template <uint32_t N>
std::string name_of(const handoff::Text<N>& text) {
  return text_of(text) + (cut(text) ? "..." : "");
}

// Calls `add` on each used slot; it returns false for one that is damaged.
template <typename Slot, size_t N, typename Add>
void add_slots(const Slot (&slots)[N], uint64_t count, const std::string& what, v1::Report& report,
               Add add) {
  const auto damaged = std::count_if(slots, slots + std::min<uint64_t>(count, N),
                                     [&](const Slot& slot) { return !add(slot); });
  if (damaged > 0) {
    add_missing(report, what, fmt::format("{} were damaged or half written", damaged));
  }
  if (count > N) add_missing(report, what, fmt::format("there were more than {}", N));
}

// A slot that is taken and given back, if it was in use all through the copy.
template <typename Slot>
std::optional<Slot> copy_if_in_use(const Slot& slot) {
  const uint32_t version = load(slot.version);
  if (version % 4 != 2) return std::nullopt;
  const Slot copy = copy_of(slot);
  return load(slot.version) == version ? std::optional(copy) : std::nullopt;
}

template <typename Key, typename Value>
void set_annotation(v1::Annotation& annotation, const Key& key, const Value& value) {
  annotation.set_key(name_of(key));
  annotation.set_value(text_of(value));
  annotation.set_truncated(cut(value));
}

bool add_annotation(const handoff::Annotation& slot, v1::Report& report) {
  constexpr int kAttempts = 10000;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const uint32_t version = load(slot.version) & ~1U;
    if (version == 0) return true;
    const auto value = copy_of(slot.values[version / 2 % 2]);
    // The second writer from now is the first to touch this value.
    if (load(slot.version) - version > 2) continue;
    if (value.size == handoff::Annotation::kUnset) return true;
    const auto key = copy_of(slot.key);
    if (!sound(key) || !sound(value)) return false;
    set_annotation(*report.add_annotations(), key, value);
    return true;
  }
  return false;
}

void add_scoped_annotations(const State& state, v1::Report& report) {
  std::map<std::pair<int32_t, std::string>, handoff::ScopedAnnotation> innermost;
  add_slots(state.scoped, load(state.scoped_count), "thread annotations", report,
            [&](const handoff::ScopedAnnotation& slot) {
              const auto copy = copy_if_in_use(slot);
              if (!copy) return load(slot.version) % 4 != 3;
              if (!sound(copy->key) || !sound(copy->value) || copy->tid < 0) return false;
              auto& known =
                  innermost.try_emplace({copy->tid, name_of(copy->key)}, *copy).first->second;
              if (static_cast<int32_t>(copy->order - known.order) > 0) known = *copy;
              return true;
            });
  if (innermost.empty()) return;

  std::map<int32_t, v1::Thread*> threads;
  for (v1::Thread& thread : *report.mutable_threads()) threads[thread.tid()] = &thread;
  for (const auto& [place, slot] : innermost) {
    v1::Thread*& thread = threads[slot.tid];
    if (slot.tid != 0 && thread == nullptr) {
      thread = report.add_threads();
      thread->set_tid(slot.tid);
    }
    set_annotation(slot.tid != 0 ? *thread->add_annotations() : *report.add_annotations(), slot.key,
                   slot.value);
  }
}

void add_breadcrumbs(const State& state, v1::Report& report) {
  std::map<uint64_t, handoff::Breadcrumb> in_order;
  // Slot 0 is the last to be used.
  const uint64_t count = load(state.breadcrumb_count);
  const uint64_t used = count == 0 ? 0 : std::min<uint64_t>(count, handoff::kBreadcrumbs - 1) + 1;
  add_slots(state.breadcrumbs, used, "breadcrumbs", report, [&](const handoff::Breadcrumb& slot) {
    const uint64_t stamp = load(slot.stamp);
    if (stamp == 0) return true;
    const handoff::Breadcrumb copy = copy_of(slot);
    if (stamp % 2 != 0 || load(slot.stamp) != stamp || !sound(copy.text) ||
        &state.breadcrumbs[stamp / 2 % handoff::kBreadcrumbs] != &slot) {
      return false;
    }
    in_order[stamp] = copy;
    return true;
  });
  for (const auto& [stamp, copy] : in_order) {
    v1::Breadcrumb& breadcrumb = *report.add_breadcrumbs();
    breadcrumb.set_time_us(copy.time_ns / 1000);
    breadcrumb.set_tid(copy.tid);
    breadcrumb.set_text(text_of(copy.text));
    breadcrumb.set_truncated(cut(copy.text));
  }
}

bool add_range(const handoff::Range& slot, Memory* memory, v1::Report& report) {
  const auto range = copy_if_in_use(slot);
  if (!range) return true;
  if (!sound(range->name)) return false;
  v1::Blob& blob = *report.add_blobs();
  blob.set_name(name_of(range->name));
  if (memory == nullptr) {
    blob.set_failure("the process was gone before this memory could be copied");
    return true;
  }
  std::string& data = *blob.mutable_data();
  data.resize(std::min<uint64_t>(range->size, handoff::kRangeBytes));
  blob.set_truncated(range->size > data.size());
  for (size_t done = 0; done < data.size();) {
    const size_t read = memory->read_some(Address(range->address) + done,
                                          std::as_writable_bytes(std::span(data)).subspan(done));
    done += read;
    if (read > 0) continue;
    data.resize(done);
    blob.set_failure(fmt::format("the memory at {:#x} is unreadable", range->address + done));
  }
  return true;
}

void set_signal(v1::Signal& signal, const handoff::Fault& fault) {
  signal.set_number(fault.signal);
  signal.set_code(fault.code);
  signal.set_tid(fault.tid);
  if (fault.code <= 0) {
    signal.set_sender_pid(fault.sender_pid);
    signal.set_sender_uid(fault.sender_uid);
  } else if (fault.code != SI_KERNEL) {
    // With SI_KERNEL, as for an address that is not canonical, the kernel does not know it.
    signal.set_fault_address(fault.address);
  }
}

std::string demangled_type(const std::string& mangled) {
  // GCC marks a type that has no linkage with a star.
  const char* name = mangled.c_str() + mangled.starts_with('*');
  const std::unique_ptr<char, decltype(&free)> plain(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), &free);
  return valid_utf8(plain ? plain.get() : name);
}

std::optional<std::string> failure_of(const handoff::Blob& blob) {
  switch (blob.outcome) {
    case handoff::Outcome::kDone:
      return "";
    case handoff::Outcome::kOutOfRoom:
      return "it ran out of room";
    case handoff::Outcome::kFaulted:
      if (const char* name = sigabbrev_np(blob.signal)) {
        return fmt::format("it crashed with SIG{}", name);
      }
      break;
    case handoff::Outcome::kTimedOut:
      return fmt::format("it was still running after {} ms", handoff::kCallbackMs);
    case handoff::Outcome::kRunning:
      return "it never returned";
  }
  return std::nullopt;
}

}  // namespace

void add_cause(const ClientRequest& request, v1::Report& report) {
  const handoff::Request& raw = request.raw;
  if (request.has_signal()) set_signal(*report.mutable_signal(), raw.fault);
  if (raw.exception_type.size > 0) {
    report.set_exception_type(demangled_type(text_of(raw.exception_type)));
  }
  if (raw.heap_dump.size > 0) report.mutable_jvm()->set_heap_dump(name_of(raw.heap_dump));
  const std::string message = name_of(raw.message);
  if (raw.cause == handoff::Cause::kVm) {
    add_vm_message(message, report);
  } else if (raw.cause == handoff::Cause::kExit) {
    report.set_kind(v1::Report::EXIT);
    report.mutable_process()->set_exit_code(raw.exit_status & 0xff);
  } else {
    report.set_kind(raw.cause == handoff::Cause::kOomError   ? v1::Report::JAVA_OOM
                    : raw.cause == handoff::Cause::kSnapshot ? v1::Report::SNAPSHOT
                                                             : v1::Report::SIGNAL);
    report.set_message(std::string(trimmed(message)));
  }
}

void add_state(const SharedRegion& shared, Memory* memory, v1::Report& report) {
  const handoff::Region& region = shared.raw();
  add_slots(region.later_faults, load(region.later_fault_count), "later signals", report,
            [&](const handoff::Fault& slot) {
              const int signal = load(slot.signal);
              if (signal <= 0 || signal >= NSIG) return false;
              set_signal(*report.add_later_signals(), copy_of(slot));
              return true;
            });
  if (shared.state() == nullptr) return;
  const State& state = *shared.state();
  add_slots(state.annotations, load(state.annotation_count), "annotations", report,
            [&](const handoff::Annotation& slot) { return add_annotation(slot, report); });
  add_scoped_annotations(state, report);
  add_breadcrumbs(state, report);
  add_slots(state.ranges, load(state.range_count), "memory ranges", report,
            [&](const handoff::Range& slot) { return add_range(slot, memory, report); });
}

void add_blobs(const SharedRegion& shared, v1::Report& report) {
  if (shared.state() == nullptr) {
    return add_missing(report, "blobs", "`ulimit -f` kept the process from sharing its memory");
  }
  const State& state = *shared.state();
  add_slots(state.blobs, load(state.blob_count), "blobs", report, [&](const handoff::Blob& slot) {
    const handoff::Blob copy = copy_of(slot);
    const auto failure = failure_of(copy);
    if (!failure || !sound(copy.name) || copy.size > handoff::kPieceBytes ||
        copy.offset > sizeof state.pieces - copy.size) {
      return false;
    }
    const auto data = join_pieces(std::string(state.pieces + copy.offset, copy.size));
    if (!data) return false;
    const bool too_long = data->size() > handoff::kBlobBytes;
    v1::Blob& blob = *report.add_blobs();
    blob.set_name(name_of(copy.name));
    blob.set_data(data->substr(0, handoff::kBlobBytes));
    blob.set_truncated(too_long || copy.outcome == handoff::Outcome::kOutOfRoom);
    blob.set_failure(too_long && failure->empty()
                         ? fmt::format("it wrote more than {} bytes", handoff::kBlobBytes)
                         : *failure);
    return true;
  });
  if (shared.turn() == handoff::Turn::kRunCallbacks) {
    add_missing(report, "blobs", "the callbacks did not finish, so later ones may not have run");
  }
}

std::optional<int> exit_code(const SharedRegion& region) {
  const int32_t plus_one = load(region.raw().exit.code);
  return plus_one >= 1 && plus_one <= 256 ? std::optional(plus_one - 1) : std::nullopt;
}

}  // namespace epitaph
