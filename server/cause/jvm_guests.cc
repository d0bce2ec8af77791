// Causes in what else lives in a JVM: profilers, agents and JNI libraries.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "schema/text/text.h"
#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

using namespace std::string_view_literals;

constexpr std::array kSamplers = {"AsyncGetCallTrace"sv, "vframeStreamForte::"sv, "forte_"sv};
constexpr std::array kRecorderSamplers = {"JfrThreadSampl"sv, "JfrGetCallTrace::"sv,
                                          "OSThreadSampler"sv, "JfrCPUTimeThreadSampl"sv};
constexpr std::array kProfilers = {"asyncProfiler"sv, "async-profiler"sv, "javaProfiler"sv,
                                   "yjpagent"sv,      "jprofilerti"sv,    "liblagent"sv};
constexpr std::array kCollectorThreads = {"GC Thread#"sv,   "GC task thread"sv,
                                          "GCTaskThread"sv, "ConcurrentGCThread"sv,
                                          "Gang worker"sv,  "G1 "sv,
                                          "CMS "sv,         "Concurrent Mark-Sweep"sv,
                                          "ParGC "sv,       "Shenandoah "sv,
                                          "ZWorker"sv,      "ZDriver"sv,
                                          "XWorker"sv,      "XDriver"sv};
constexpr std::array kCollectorWork = {"Collect"sv,    "GC"sv,    "G1"sv,       "CMS"sv,
                                       "Shenandoah"sv, "ZMark"sv, "ZRelocate"sv};
// Frames of a collection, on the VM's own thread.
constexpr std::array kCollections = {"VM_GenCollect"sv,      "VM_SerialCollect"sv,
                                     "VM_SerialGCCollect"sv, "VM_ParallelGC"sv,
                                     "VM_ParallelCollect"sv, "VM_G1"sv,
                                     "VM_CGC_Operation"sv,   "VM_CMS"sv,
                                     "VM_Shenandoah"sv,      "VM_Z"sv};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

bool is_fault_or_vm_error(const Death& death) {
  return death.bad_access() || death.faulted_with("SIGBUS") || death.faulted_with("SIGILL") ||
         death.report.kind() == v1::Report::INTERNAL_ERROR;
}

// Those above the innermost Java frame: what the thread was doing in native code just then.
std::span<const v1::Frame* const> native_top(const Death& death) {
  return {death.frames.begin(), std::ranges::find_if(death.frames, [](const v1::Frame* frame) {
            return is_java_frame(*frame);
          })};
}

const v1::Frame* top_frame_starting(const Death& death, std::span<const std::string_view> starts) {
  for (const v1::Frame* frame : native_top(death)) {
    if (std::ranges::any_of(starts,
                            [&](auto start) { return frame->function().starts_with(start); }))
      return frame;
  }
  return nullptr;
}

std::string_view library_of(const Death& death, const v1::Frame& frame) {
  const v1::Module* module = module_of(death.report, frame);
  return module ? file_name(module->path()) : "";
}

// The option that loaded the library as an agent, without its arguments.
std::string agent_option(const v1::Report& report, std::string_view library) {
  for (std::string_view option : report.jvm().options()) {
    option = option.substr(0, option.find('='));
    const std::string_view value = option.substr(option.find(':') + 1);
    if ((option.starts_with("-agentpath:") && file_name(value) == library) ||
        (option.starts_with("-agentlib:") && library.starts_with(fmt::format("lib{}.", value)))) {
      return std::string(option);
    }
  }
  return {};
}

// Neither the JDK's nor the system's, where JNI libraries have a directory or a word of their own.
std::vector<std::string> foreign_libraries(const v1::Report& report) {
  std::string_view jdk;
  for (const v1::Module& module : report.modules()) {
    const std::string_view path = module.path();
    if (!file_name(path).starts_with("libjvm.") && file_name(path) != "jvm.dll") continue;
    jdk = path.substr(0, std::min(path.rfind("/lib/"), path.rfind("\\bin\\")));
    if (jdk.ends_with("/jre")) jdk.remove_suffix(4);
  }
  std::vector<std::string> names;
  for (const v1::Module& module : report.modules()) {
    const std::string path = lower_case(module.path());
    const bool is_systems = std::ranges::any_of(
        std::array{"/lib"sv, "/usr/lib"sv, "/system/"sv, "c:\\windows\\"sv, "["sv},
        [&](auto start) { return path.starts_with(start); });
    const std::string_view name = file_name(module.path());
    if ((is_systems && !contains(path, "jni") && !contains(path, "java")) ||
        (!jdk.empty() && module.path().starts_with(jdk)) || name.starts_with("libepitaph.") ||
        name.starts_with("libjli.") || name == "java" || name == "java.exe") {
      continue;
    }
    names.push_back(shortened(name, 100));
  }
  return names;
}

// Every JVM loads libjava. A log that was cut short has only the libraries of its frames.
bool lists_libraries(const v1::Report& report) {
  return std::ranges::any_of(report.modules(), [](const v1::Module& module) {
    const std::string_view name = file_name(module.path());
    return name.starts_with("libjava.") || name == "java.dll";
  });
}

std::string suspects(const v1::Report& report) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::string> names = foreign_libraries(report);
  if (names.empty() && !lists_libraries(report)) {
    return "The report lacks the list of native libraries, any of which could have written to the "
           "heap.";
  }
  if (names.empty()) {
    return "The report shows no native library beside the JDK's and the system's. Java code can "
           "still damage the heap through Unsafe.";
  }
  if (const size_t count = names.size(); count > kMostNamed) {
    names.resize(kMostNamed);
    names.push_back(fmt::format("and {} more", count - kMostNamed));
  }
  return fmt::format("Native libraries that could have written to the heap: {}.",
                     fmt::join(names, ", "));
}

// How the report shows that the crashed thread was collecting, or nothing.
std::string sign_of_collection(const Death& death) {
  const v1::Thread* thread = crashed_thread(death.report);
  if (!thread || !death.report.has_jvm() || !thread->vm_state().empty()) return {};
  if (std::ranges::any_of(kCollectorThreads,
                          [&](auto start) { return thread->name().starts_with(start); })) {
    return fmt::format("The crashed thread, \"{}\", is a collector's.", thread->name());
  }
  std::string operation = thread->vm_operation();
  if (const v1::Frame* frame = top_frame_starting(death, kCollections)) {
    operation = frame_name(death.report, *frame);
  } else if (std::ranges::none_of(kCollectorWork,
                                  [&](auto word) { return contains(operation, word); })) {
    return {};
  }
  return fmt::format("The JVM's own thread was collecting garbage, in {}.", operation);
}

}  // namespace

Answer replaced_handler(const Death& death) {
  const v1::Signal& signal = death.signal;
  if (signal.foreign_handler().empty() || death.frames.empty()) return {};
  // The JVM's routine faults: a null check, a division, a safepoint's poll and a probe of the
  // stack.
  const v1::Frame& top = *death.frames[0];
  const bool is_routine = signal.name() == "SIGFPE" || signal.stack_overflow() ||
                          (signal.name() == "SIGSEGV" && signal.has_fault_address() &&
                           (signal.fault_address() < kNullRegion ||
                            signal.access().pointee().kind() == v1::Pointee::INACCESSIBLE));
  if (!is_routine || !(is_java_frame(top) || top.kind() == v1::Frame::STUB)) return {};
  const bool was_reset = signal.foreign_handler() == "SIG_DFL";
  return LikelyCause{
      "replaced_handler",
      was_reset ? fmt::format("Native code removed the JVM's handler of {}.", signal.name())
                : fmt::format("{} replaced the JVM's handler of {}, and does not pass signals on.",
                              file_name(signal.foreign_handler()), signal.name()),
      {fmt::format("The JVM causes such signals on purpose, and would have gone on. {} is not at "
                   "fault.",
                   death.place(top)),
       was_reset ? "The signal had its default action."
                 : fmt::format("The signal went to a handler in {}.", signal.foreign_handler())},
      "Turn off the library's crash handler, or preload the JDK's lib/libjsig.so, which keeps the "
      "JVM's handler first."};
}

Answer profiler_crash(const Death& death) {
  if (!death.report.has_jvm() || !is_fault_or_vm_error(death)) return {};
  if (const v1::Frame* frame = top_frame_starting(death, kRecorderSamplers);
      frame && !top_frame_starting(death, kSamplers)) {
    return LikelyCause{"profiler_crash",
                       "The crash is in Flight Recorder's sampling of threads.",
                       {fmt::format("{} is on the stack.", frame_name(death.report, *frame))},
                       "Turn off the events jdk.ExecutionSample and jdk.NativeMethodSample, or "
                       "check their period, "
                       "and try the latest update of this JDK."};
  }
  const auto frames = native_top(death);
  const auto own = std::ranges::find_if(frames, [&](const v1::Frame* frame) {
    return std::ranges::any_of(
        kProfilers, [&](auto name) { return contains(library_of(death, *frame), name); });
  });
  const v1::Frame* sampler = top_frame_starting(death, kSamplers);
  // A profiler also wraps malloc and the start of threads, and so lies under others' crashes.
  if (!sampler && (own == frames.end() || *own != culprit_frame(death.report))) return {};
  LikelyCause cause{
      "profiler_crash",
      "The crash is in a profiler's work, not the application's.",
      {},
      "Run without the profiler to confirm it. Update both the profiler and the JDK."};
  if (sampler) {
    cause.evidence.push_back(
        fmt::format("{} is on the stack. AsyncGetCallTrace walks a running thread for a profiler.",
                    frame_name(death.report, *sampler)));
  }
  if (own != frames.end()) {
    cause.evidence.push_back(fmt::format("{} is on the stack.", library_of(death, **own)));
  }
  return cause;
}

Answer agent_crash(const Death& death) {
  if (!is_fault_or_vm_error(death)) return {};
  // The innermost code that is neither the JVM's nor the C library's.
  const auto frames = native_top(death);
  const auto own = std::ranges::find_if(frames, [&](const v1::Frame* frame) {
    return frame->kind() == v1::Frame::NATIVE && !is_noise(death.report, *frame);
  });
  if (own == frames.end() || (*own)->function().starts_with("Java_")) return {};
  const std::string_view library = library_of(death, **own);
  const std::string option = library.empty() ? "" : agent_option(death.report, library);
  if (option.empty()) return {};
  return LikelyCause{
      "agent_crash",
      fmt::format("The crash is in the agent {}{}.", library,
                  (*own) == frames[0] ? "" : ", or in what it called"),
      {fmt::format("{} is on the stack, and {} loaded it.", death.place(**own), option),
       death.report.has_signal() ? death.fault() : "The JVM failed a check of its own."},
      "Run without the agent to confirm it. Update both the agent and the JDK."};
}

Answer collector_crash(const Death& death) {
  if (!death.bad_access() && !death.faulted_with("SIGBUS")) return {};
  const std::string sign = sign_of_collection(death);
  if (sign.empty()) return {};
  return LikelyCause{
      "collector_crash",
      "The garbage collector met a bad reference. The damage is older than the crash, and comes "
      "from native code, Unsafe, a bug in the JVM or failing memory.",
      {sign, death.fault(), suspects(death.report)},
      "Run with -Xcheck:jni, and with -XX:+UnlockDiagnosticVMOptions -XX:+VerifyBeforeGC to stop "
      "nearer the damage. Try the latest update of this JDK."};
}

Answer jni_misuse(const Death& death) {
  if (!death.bad_access() || death.frames.empty()) return {};
  // Sound objects make neither a JNI function fault, nor the interpreter in the method that it
  // calls.
  auto frame = death.frames.begin() + (death.frames[0]->kind() == v1::Frame::INTERPRETED);
  const v1::Frame* function = nullptr;
  for (; frame != death.frames.end(); ++frame) {
    const auto kind = (*frame)->kind();
    const std::string& name = (*frame)->function();
    if (kind != v1::Frame::VM && kind != v1::Frame::STUB && !name.starts_with("JNIEnv_::")) break;
    if (name.starts_with("jni_")) function = *frame;
  }
  // The Java method stands for a function that the log has lost, or that made a tail call. A fault
  // far inside the JVM need not come from the arguments.
  constexpr int kDeepest = 10;
  if (frame == death.frames.end() || frame - death.frames.begin() > kDeepest ||
      is_noise(death.report, **frame)) {
    return {};
  }
  // A log may lose the JNI function too, or its name. Only the JDK's code has other ways into the
  // JVM.
  const std::string& caller = (*frame)->function();
  const bool is_users = caller.starts_with("Java_") && !caller.starts_with("Java_java") &&
                        !caller.starts_with("Java_sun_") && !caller.starts_with("Java_jdk_");
  if (!function && !(is_users && death.report.source() == v1::Report::HS_ERR &&
                     death.frames[0]->kind() == v1::Frame::VM)) {
    return {};
  }
  return LikelyCause{
      "jni_misuse",
      "Native code gave JNI a reference, an id or a pointer that is null, stale or of the wrong "
      "type.",
      {fmt::format("{} called {}.", death.place(**frame),
                   function ? frame_name(death.report, *function) : "into the JVM"),
       death.fault()},
      "Run with -Xcheck:jni. Look for a result that was not checked, a reference kept after it was "
      "deleted or its call returned, or a JNIEnv of another thread."};
}

}  // namespace epitaph::cause
