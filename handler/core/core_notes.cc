#include "handler/core/core_notes.h"

#include <elf.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "handler/arch/arch.h"
#include "handler/symbols/elf_headers.h"

namespace epitaph {
namespace {

using Bytes = std::span<const std::byte>;

// Offsets in elf_prstatus and elf_prpsinfo, which are the same on all of our CPUs.
constexpr size_t kStatusSignal = 12;
constexpr size_t kStatusTid = 32;
constexpr size_t kStatusRegisters = 112;
constexpr size_t kInfoUid = 16;
constexpr size_t kInfoPid = 24;
constexpr size_t kInfoName = 40;
constexpr size_t kInfoArguments = 56;
constexpr size_t kInfoSize = 136;

// gdb also records the signal with which it stopped the process.
constexpr int kDumpingSignals[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                   SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};

std::string text_in(Bytes bytes) {
  const auto* start = reinterpret_cast<const char*>(bytes.data());
  return {start, strnlen(start, bytes.size())};
}

void read_thread(Bytes status, Dump& dump) {
  if (status.size() < kStatusRegisters) return;
  const int signal = number_at<int16_t>(dump.cpu, status, kStatusSignal);
  if (dump.threads.empty() && std::ranges::count(kDumpingSignals, signal)) {
    dump.signal = SignalInfo{.number = signal, .code = SignalInfo::kUnknownCode};
  }
  dump.threads.push_back(
      {number_at<int32_t>(dump.cpu, status, kStatusTid),
       decode_registers(dump.cpu, arch_of(dump.cpu).regset, status.subspan(kStatusRegisters))});
}

void read_signal(Bytes info, Dump& dump) {
  const SignalInfo signal = SignalInfo::decode(dump.cpu, info);
  if (dump.threads.size() == 1 && dump.signal && dump.signal->number == signal.number) {
    dump.signal = signal;
  }
}

void read_process(Bytes info, Dump& dump) {
  if (info.size() < kInfoSize) return;
  dump.facts.uid = number_at<uint32_t>(dump.cpu, info, kInfoUid);
  dump.facts.pid = number_at<int32_t>(dump.cpu, info, kInfoPid);
  dump.names[dump.facts.pid] = text_in(info.subspan(kInfoName, kInfoArguments - kInfoName));
  // The rest is cut at 80 bytes, where a secret may no longer be recognised.
  const std::string line = text_in(info.subspan(kInfoArguments, kInfoSize - kInfoArguments));
  dump.facts.arguments = line.substr(0, line.find(' ')) + '\0';
}

// A count, the page size, then start, end and page offset for each, and then their paths.
void read_files(Bytes table, Dump& dump) {
  const auto word = [&](size_t index) { return number_at<uint64_t>(dump.cpu, table, index * 8); };
  const uint64_t count = word(0);
  if (table.size() < 16 || count > (table.size() - 16) / 24) return;
  const Bytes names = table.subspan(16 + count * 24);
  std::string_view paths =
      dump.paths.emplace_back(reinterpret_cast<const char*>(names.data()), names.size());
  for (size_t at = 2; at < 2 + count * 3 && !paths.empty(); at += 3) {
    Mapping& file = dump.files.emplace_back();
    file.range = {Address(word(at)), Address(word(at + 1))};
    file.offset = word(at + 2) * word(1);
    const std::string_view path = paths.substr(0, paths.find('\0'));
    file.set_path(path);
    paths.remove_prefix(std::min(path.size() + 1, paths.size()));
  }
}

void read_auxv(Bytes vector, Dump& dump) {
  for (size_t at = 0; at + 16 <= vector.size(); at += 16) {
    const auto type = number_at<uint64_t>(dump.cpu, vector, at);
    if (type == AT_NULL) break;
    dump.auxv.emplace_back(type, number_at<uint64_t>(dump.cpu, vector, at + 8));
  }
}

}  // namespace

void read_core_notes(std::span<const std::byte> notes, Dump& dump) {
  for_each_note(dump.cpu, notes, 4, [&](const Note& note) {
    if (note.owner != "CORE") return;
    if (note.type == NT_PRSTATUS) read_thread(note.content, dump);
    if (note.type == NT_SIGINFO) read_signal(note.content, dump);
    if (note.type == NT_PRPSINFO) read_process(note.content, dump);
    if (note.type == NT_FILE) read_files(note.content, dump);
    if (note.type == NT_AUXV) read_auxv(note.content, dump);
  });
}

}  // namespace epitaph
