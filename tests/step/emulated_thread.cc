// Speaks gdb's remote protocol to qemu-user. Only a thread that stops talks to the stub, and the
// others run on. Two at once would confuse it, so breakpoints go only where no other thread runs.
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <numeric>
#include <thread>

#include "handler/unwind/hotspot/decoder.h"
#include "schema/base/deadline.h"
#include "stepped_thread.h"

namespace epitaph {
namespace {

using hotspot::bits_of;

// gdb's numbers for signals.
constexpr int kTrap = 5;
constexpr int kBrokenPipe = 13;
constexpr int kLongestReservation = 32;

class EmulatedThread final : public SteppedThread {
 public:
  EmulatedThread(Cpu cpu, UniqueFd socket) : cpu_(cpu), socket_(std::move(socket)) {}

  Cpu cpu() const override { return cpu_; }

  // Passes signals on to the program until it writes to `output`.
  bool run_until_written(int output) {
    // Until it has been asked for this, the stub has an older order of registers.
    ask("qXfer:features:read:target.xml:0,10");
    send("c");
    for (;;) {
      pollfd both[] = {{output, POLLIN, 0}, {socket_.get(), POLLIN, 0}};
      if (poll(both, 2, -1) < 0 || both[0].revents) return both[0].revents & POLLIN;
      if (!receive_some()) return false;
      if (input_.find('$') == std::string::npos) continue;
      const int signal = wait();
      if (signal == 0) return false;
      send(fmt::format("C{:02x}", signal));
    }
  }

  bool step() override {
    if (!at_reservation()) return resume('s');
    // A step breaks the reservation, so run to wherever the sequence ends.
    const Address start = registers().pc();
    std::vector<Address> ends;
    Address pc = start;
    for (int i = 0; i < kLongestReservation && !is_conditional_store(pc); ++i, pc += 4) {
      const auto instruction = hotspot::decode_ppc64(code_at(pc), pc);
      if (instruction.flow == hotspot::Instruction::Flow::kBranch) {
        ends.emplace_back(instruction.target.constant);
      }
    }
    std::erase_if(ends, [&](Address end) { return start <= end && end <= pc; });
    ends.push_back(pc + 4);
    return run_to_any(ends);
  }

  bool run_to(Address pc) override { return run_to_any({pc}); }

  bool at_reservation() override {
    if (!is_ppc64(cpu_)) return false;
    const uint32_t code = code_at(registers().pc());
    return bits_of(code, 26, 6) == 31 && bits_of(code, 1, 5) == 20 && bits_of(code, 6, 5) < 4;
  }

  Registers registers() override {
    if (registers_) return *registers_;
    const std::string text = ask("g");
    const auto word = [&](size_t byte) {
      return __builtin_bswap64(std::stoull(text.substr(2 * byte, 16), nullptr, 16));
    };
    // After 32 registers comes the pc, and on ppc64 then msr, cr of four bytes, lr and ctr.
    constexpr size_t kPc = 256;
    registers_.emplace(cpu_, Address(word(kPc)), Address());
    for (size_t number = 0; number < 32; ++number) registers_->set(number, word(number * 8));
    if (is_ppc64(cpu_)) {
      registers_->set(Registers::kPpc64Link, word(kPc + 20));
      registers_->set(Registers::kPpc64Counter, word(kPc + 28));
    }
    return *registers_;
  }

 private:
  // By a signal that the JVM has a handler for, and is never given.
  Result<> stop() override {
    if (syscall(SYS_tkill, tid(), SIGPIPE) != 0) return system_failure("no thread {}", tid());
    for (int signal; (signal = wait()) != kBrokenPipe; send(fmt::format("C{:02x}", signal))) {
      if (signal == 0) return failure("the program has ended");
    }
    ask(fmt::format("Hg{:x}", tid()));
    return {};
  }

  uint32_t code_at(Address pc) { return memory().read<uint32_t>(pc).value_or(0); }

  bool is_conditional_store(Address pc) {
    const uint32_t code = code_at(pc);
    return bits_of(code, 26, 6) == 31 && bits_of(code, 0, 6) == 45;
  }

  bool run_to_any(const std::vector<Address>& places) {
    for (const Address pc : places) ask(fmt::format("Z0,{:x},4", pc.value()));
    if (!resume('c')) return false;
    for (const Address pc : places) ask(fmt::format("z0,{:x},4", pc.value()));
    return true;
  }

  bool resume(char how) {
    registers_.reset();
    forget_memory();
    send(fmt::format("vCont;{}:{:x}", how, tid()));
    for (int signal; (signal = wait()) != kTrap;) {
      if (signal == 0) return false;
      send(fmt::format("vCont;{}{:02x}:{:x}", static_cast<char>(toupper(how)), signal, tid()));
    }
    return true;
  }

  // The signal with which a thread stops, or zero when the program has ended.
  int wait() {
    const std::string reply = receive();
    const bool stopped = reply.starts_with('T') || reply.starts_with('S');
    return stopped ? std::stoi(reply.substr(1, 2), nullptr, 16) : 0;
  }

  std::string ask(const std::string& request) {
    send(request);
    return receive();
  }

  // Also tells the stub that its last packet arrived.
  void send(const std::string& body) {
    const unsigned sum = std::accumulate(body.begin(), body.end(), 0U) % 256;
    const std::string packet = fmt::format("+${}#{:02x}", body, sum);
    ::send(socket_.get(), packet.data(), packet.size(), MSG_NOSIGNAL);
  }

  bool receive_some() {
    char bytes[4096];
    const ssize_t count = ::read(socket_.get(), bytes, sizeof bytes);
    if (count > 0) input_.append(bytes, count);
    return count > 0;
  }

  // Empty when the stub has gone.
  std::string receive() {
    size_t end = 0;
    while ((end = input_.find('#')) == std::string::npos || end + 3 > input_.size()) {
      if (!receive_some()) return {};
    }
    const size_t start = input_.find('$') + 1;
    std::string body = input_.substr(start, end - start);
    input_.erase(0, end + 3);
    return body;
  }

  Cpu cpu_;
  UniqueFd socket_;
  std::string input_;
  std::optional<Registers> registers_;
};

}  // namespace

Result<std::unique_ptr<SteppedThread>> emulated_thread(Cpu cpu, const char* socket, int output) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string_view(socket).copy(address.sun_path, sizeof address.sun_path - 1);
  UniqueFd stub(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const Deadline deadline = Deadline::after(std::chrono::minutes(1));
  while (connect(stub.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    if (deadline.passed()) return system_failure("cannot connect to {}", socket);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  auto thread = std::make_unique<EmulatedThread>(cpu, std::move(stub));
  if (!thread->run_until_written(output)) return failure("the program ended early");
  return std::unique_ptr<SteppedThread>(std::move(thread));
}

}  // namespace epitaph
