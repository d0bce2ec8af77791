// Causes in how a library was built, loaded or called.
#include <algorithm>
#include <array>
#include <span>

#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

using namespace std::string_view_literals;

// Those that look at the descriptor of a thread, which lies in its stack.
constexpr std::array kThreadFunctions = {
    "pthread_getcpuclockid"sv,  "pthread_kill"sv,          "pthread_cancel"sv,
    "pthread_detach"sv,         "pthread_clockjoin_ex"sv,  "pthread_timedjoin_ex"sv,
    "pthread_join"sv,           "pthread_getattr_np"sv,    "pthread_setname_np"sv,
    "pthread_getname_np"sv,     "pthread_getschedparam"sv, "pthread_setschedparam"sv,
    "pthread_setaffinity_np"sv, "pthread_getaffinity_np"sv};

bool runs_on_musl(const v1::Report& report) {
  return std::ranges::any_of(report.modules(), [](const v1::Module& module) {
    return module.path().find("musl") != std::string::npos &&
           (file_name(module.path()).starts_with("ld-musl") || module.path().ends_with("/libc.so"));
  });
}

}  // namespace

std::string advice_on_callback(const Death& death) {
  const auto called_by = [&](std::string_view function) {
    return death.frames.size() > 1 && death.frames[1]->function().ends_with(function);
  };
  if (called_by("nptl_deallocate_tsd")) {
    return "A thread ended and ran the destructor of a key. The library that made the key must "
           "call "
           "pthread_key_delete before it is unloaded, or be linked with -Wl,-z,nodelete.";
  }
  if (called_by("run_exit_handlers")) {
    return "The process ran an exit handler. The library that registered it must stay loaded: link "
           "it with -Wl,-z,nodelete.";
  }
  return {};
}

Answer unloaded_library(const Death& death) {
  const v1::FreedBy& freed = death.report.freed_by();
  if (!death.stray_pc() || freed.call() != v1::FreedBy::DLCLOSE) return {};
  const std::string_view library = freed.path().empty() ? "a library" : file_name(freed.path());
  LikelyCause cause{"unloaded_library",
                    fmt::format("Code jumped into {}, which had been unloaded.", library),
                    {fmt::format("The program counter is at {}+{:#x}.", library,
                                 *death.stray_pc() - freed.start() + freed.offset()),
                     fmt::format("Thread {} \"{}\" had closed it.", freed.tid(), freed.name())},
                    advice_on_callback(death)};
  if (cause.next_step.empty()) {
    cause.next_step =
        "Stop its threads and withdraw its callbacks before dlclose, or link it with "
        "-Wl,-z,nodelete.";
  }
  return cause;
}

Answer missing_symbol(const Death& death) {
  // A library's table of imports lies near the start of its file.
  constexpr uint64_t kFirstPage = 0x400;
  constexpr uint64_t kLargestOffset = 16 << 20;
  const uint64_t pc = death.stray_pc().value_or(0);
  const v1::UnresolvedCall& call = death.signal.unresolved_call();
  const std::string_view for_musl =
      "Use a build of the library for musl, or an image with glibc, such as Debian's. gcompat "
      "supplies only some of glibc's functions.";
  if (death.signal.has_unresolved_call()) {
    const std::string_view library = file_name(call.path());
    const bool is_glibc = call.version().starts_with("GLIBC_") && runs_on_musl(death.report);
    return LikelyCause{
        "missing_symbol",
        is_glibc ? fmt::format("{} was built for glibc, and calls {}, which musl does not have.",
                               library, call.symbol())
                 : fmt::format("{} calls {}, which no loaded library has.", library, call.symbol()),
        {fmt::format("The program counter is {:#x}, which is what the slot of {}{}{} holds until "
                     "the loader fills it.",
                     pc, call.symbol(), call.version().empty() ? "" : "@", call.version())},
        is_glibc ? std::string(for_musl)
                 : fmt::format("`ldd {}` lists all that it lacks.", library)};
  }
  // A capture has looked at the slots, and a log cannot.
  if (death.report.source() != v1::Report::HS_ERR || pc < kFirstPage || pc > kLargestOffset ||
      !runs_on_musl(death.report)) {
    return {};
  }
  return LikelyCause{
      "missing_symbol",
      "A library calls a function that musl does not have, as one built for glibc does.",
      {fmt::format("The program counter is {:#x}, like that of an import that was never bound.",
                   pc),
       "The process runs on musl, which loads such a library without complaint."},
      "`ldd` on each JNI library names what it lacks. " + std::string(for_musl)};
}

Answer ended_thread(const Death& death) {
  if (!death.bad_access() || death.frames.empty() || death.signal.code_name() != "SEGV_MAPERR" ||
      death.signal.fault_address() < kNullRegion) {
    return {};
  }
  std::string_view name = death.frames[0]->function();
  name = name.substr(0, name.find('@'));
  const auto* function =
      std::ranges::find_if(kThreadFunctions, [&](auto each) { return name.ends_with(each); });
  if (function == kThreadFunctions.end()) return {};
  const bool by_vm = death.frames.size() > 1 && death.frames[1]->kind() == v1::Frame::VM;
  return LikelyCause{
      "ended_thread",
      "Code used the pthread_t of a thread that no longer exists.",
      {fmt::format("{} faulted, called by {}.", *function, death.culprit()), death.fault()},
      by_vm ? "The JVM still lists the thread. Look for native code that ends a thread without "
              "DetachCurrentThread, or for a thread that could not be started, and try the latest "
              "update of this JDK."
            : "Forget a pthread_t once its thread is joined, or has ended detached."};
}

Answer no_closure_memory(const Death& death) {
  if (!death.bad_access() || death.frames.empty() || !death.signal.has_fault_address() ||
      death.signal.fault_address() >= kNullRegion ||
      !death.frames[0]->function().starts_with("ffi_prep_closure")) {
    return {};
  }
  return LikelyCause{
      "not_executable",
      "libffi got no executable memory for a callback, and its caller went on without.",
      {fmt::format("{} was given a null closure.", death.frames[0]->function()), death.fault()},
      "It needs SELinux's execmem, or a directory that is not mounted noexec: name one in "
      "LIBFFI_TMPDIR or TMPDIR."};
}

Answer changed_archive(const Death& death) {
  constexpr size_t kFramesSearched = 4;
  if (!death.bad_access() && !death.faulted_with("SIGBUS")) return {};
  const auto top = std::span(death.frames).first(std::min(death.frames.size(), kFramesSearched));
  const auto lookup = std::ranges::find_if(
      top, [](const v1::Frame* frame) { return frame->function().starts_with("ZIP_GetEntry"); });
  // Later JDKs read archives in Java. A failed allocation there is another matter.
  const std::string& version = death.report.jvm().version();
  if (lookup == top.end() || !version.starts_with("1.") ||
      (death.signal.has_fault_address() && death.signal.fault_address() < kNullRegion)) {
    return {};
  }
  return LikelyCause{"changed_archive",
                     "A jar or zip file was overwritten while the JVM had it open.",
                     {fmt::format("The fault is under {}, which reads the archive's directory.",
                                  (*lookup)->function()),
                      fmt::format("JDK {} maps that directory into memory.", version)},
                     "Replace archives by renaming new ones over them, or run with "
                     "-Dsun.zip.disableMemoryMapping=true."};
}

}  // namespace epitaph::cause
