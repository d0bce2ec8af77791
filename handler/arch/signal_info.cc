#include "handler/arch/signal_info.h"

#include <csignal>
#include <cstring>

namespace epitaph {
namespace {

struct CodeName {
  int32_t signal;  // 0 for any
  int32_t code;
  const char* name;
};

// By number, since each C library's headers know a different part of the list.
constexpr CodeName kCodeNames[] = {
    {0, SI_USER, "SI_USER"},      {0, SI_KERNEL, "SI_KERNEL"}, {0, SI_QUEUE, "SI_QUEUE"},
    {0, SI_TIMER, "SI_TIMER"},    {0, SI_MESGQ, "SI_MESGQ"},   {0, SI_ASYNCIO, "SI_ASYNCIO"},
    {0, SI_TKILL, "SI_TKILL"},    {SIGSEGV, 1, "SEGV_MAPERR"}, {SIGSEGV, 2, "SEGV_ACCERR"},
    {SIGSEGV, 3, "SEGV_BNDERR"},  {SIGSEGV, 4, "SEGV_PKUERR"}, {SIGSEGV, 8, "SEGV_MTEAERR"},
    {SIGSEGV, 9, "SEGV_MTESERR"}, {SIGSEGV, 10, "SEGV_CPERR"}, {SIGBUS, 1, "BUS_ADRALN"},
    {SIGBUS, 2, "BUS_ADRERR"},    {SIGBUS, 3, "BUS_OBJERR"},   {SIGBUS, 4, "BUS_MCEERR_AR"},
    {SIGBUS, 5, "BUS_MCEERR_AO"}, {SIGILL, 1, "ILL_ILLOPC"},   {SIGILL, 2, "ILL_ILLOPN"},
    {SIGILL, 3, "ILL_ILLADR"},    {SIGILL, 4, "ILL_ILLTRP"},   {SIGILL, 5, "ILL_PRVOPC"},
    {SIGILL, 6, "ILL_PRVREG"},    {SIGILL, 7, "ILL_COPROC"},   {SIGILL, 8, "ILL_BADSTK"},
    {SIGFPE, 1, "FPE_INTDIV"},    {SIGFPE, 2, "FPE_INTOVF"},   {SIGFPE, 3, "FPE_FLTDIV"},
    {SIGFPE, 4, "FPE_FLTOVF"},    {SIGFPE, 5, "FPE_FLTUND"},   {SIGFPE, 6, "FPE_FLTRES"},
    {SIGFPE, 7, "FPE_FLTINV"},    {SIGFPE, 8, "FPE_FLTSUB"},   {SIGTRAP, 1, "TRAP_BRKPT"},
    {SIGTRAP, 2, "TRAP_TRACE"},   {SIGTRAP, 3, "TRAP_BRANCH"}, {SIGTRAP, 4, "TRAP_HWBKPT"},
    {SIGSYS, 1, "SYS_SECCOMP"},
};

}  // namespace

SignalInfo SignalInfo::decode(Cpu cpu, std::span<const std::byte> bytes) {
  return {.number = number_at<int32_t>(cpu, bytes, 0),
          .code = number_at<int32_t>(cpu, bytes, 8),
          .address = Address(number_at<uint64_t>(cpu, bytes, 16)),
          .sender_pid = number_at<int32_t>(cpu, bytes, 16),
          .sender_uid = number_at<uint32_t>(cpu, bytes, 20)};
}

bool SignalInfo::was_sent() const {
  return code == SI_USER || code == SI_QUEUE || code == SI_TKILL;
}

bool SignalInfo::has_address() const {
  // With SI_KERNEL, as after a non-canonical address on x86, the field is always 0.
  return code > 0 && code != SI_KERNEL &&
         (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
          number == SIGTRAP || number == SIGSYS);
}

std::string signal_name(int32_t number) {
  const char* name = sigabbrev_np(number);
  return "SIG" + (name ? name : std::to_string(number));
}

const char* signal_code_name(int32_t number, int32_t code) {
  for (const CodeName& entry : kCodeNames) {
    if (entry.code == code && (entry.signal == 0 || entry.signal == number)) return entry.name;
  }
  return "";
}

}  // namespace epitaph
