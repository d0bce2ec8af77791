#include "handler/gdb/debugger.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstdio>
#include <sstream>

#include "handler/arch/arch.h"

namespace epitaph {
namespace {

constexpr size_t kMaxLineBytes = 16 << 10;

class DebuggerReader final : public DumpReader {
 public:
  explicit DebuggerReader(std::FILE* stream) : stream_(stream, std::fclose) {}

  // Empty at the end of the input.
  std::string read_line() {
    char line[kMaxLineBytes];
    if (!std::fgets(line, sizeof line, stream_.get())) return {};
    const std::string_view text = line;
    return std::string(text.substr(0, text.find('\n')));
  }

  std::optional<size_t> read(Address address, std::span<std::byte> out) override {
    const std::string request = fmt::format("{:x} {:x}\n", address.value(), out.size());
    if (send(fileno(stream_.get()), request.data(), request.size(), MSG_NOSIGNAL) < 0) return 0;
    const size_t count = std::strtoul(read_line().c_str(), nullptr, 16);
    if (count == 0) return std::nullopt;
    return std::fread(out.data(), 1, std::min(count, out.size()), stream_.get());
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_;
};

class Line {
 public:
  explicit Line(const std::string& text) : in_(text) { in_ >> std::hex; }

  std::string word() { return take<std::string>(); }
  uint64_t number() { return take<uint64_t>(); }
  AddressRange range() { return {Address(number()), Address(number())}; }
  std::string rest() {
    std::string text;
    std::getline(in_ >> std::ws, text);
    return text;
  }

 private:
  template <typename T>
  T take() {
    T value{};
    in_ >> value;
    return value;
  }

  std::istringstream in_;
};

Result<> read_cpu(const std::string& name, Dump& dump) {
  const auto cpu = cpu_named(name);
  if (!cpu) return failure("{} is not x86-64, aarch64 or ppc64", name);
  dump.cpu = *cpu;
  return {};
}

void read_thread(Line& line, Dump& dump) {
  const auto tid = static_cast<int32_t>(line.number());
  dump.threads.push_back({tid, Registers(dump.cpu, Address(line.number()), Address())});
  dump.names[tid] = line.rest();
}

void read_register(Line& line, Dump& dump) {
  const auto names = arch_of(dump.cpu).register_names;
  const auto found = std::find(names.begin(), names.end(), line.word());
  if (found == names.end() || dump.threads.empty()) return;
  dump.threads.back().registers->set(found - names.begin(), line.number());
}

void read_region(Line& line, Dump& dump) {
  const AddressRange range = line.range();
  const std::string permissions = line.word();
  const auto has = [&](char letter) { return permissions.find(letter) != permissions.npos; };
  dump.regions.push_back(
      {.range = range, .readable = has('r'), .writable = has('w'), .executable = has('x')});
}

void read_file(Line& line, Dump& dump) {
  dump.files.push_back({.range = line.range(), .offset = line.number()});
  dump.files.back().set_path(dump.paths.emplace_back(line.rest()));
}

}  // namespace

Result<Dump> read_from_debugger(UniqueFd socket) {
  std::FILE* stream = fdopen(socket.get(), "r");
  if (!stream) return system_failure("cannot read from the debugger");
  socket.release();
  auto reader = std::make_unique<DebuggerReader>(stream);
  Dump dump;
  for (std::string text; !(text = reader->read_line()).empty();) {
    Line line(text);
    const std::string kind = line.word();
    if (kind == "cpu") {
      if (auto known = read_cpu(line.word(), dump); !known) return known.error();
    }
    if (kind == "pid") dump.facts.pid = static_cast<int32_t>(line.number());
    if (kind == "auxv") dump.auxv.push_back({line.number(), line.number()});
    if (kind == "region") read_region(line, dump);
    if (kind == "file") read_file(line, dump);
    if (kind == "thread") read_thread(line, dump);
    if (kind == "register") read_register(line, dump);
  }
  if (dump.threads.empty()) return failure("the debugger named no thread");
  dump.reader = std::move(reader);
  return dump;
}

}  // namespace epitaph
