#include "client/safe/oom_errors.h"

#include <string.h>

#include "client/safe/crash.h"
#include "client/safe/jni.h"
#include "client/safe/service.h"
#include "client/safe/settings.h"
#include "client/safe/text.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

// To the VM this is a command. As a Java string it is empty, so a program that inspects the flag,
// as Elasticsearch does, finds it unset.
constexpr char kOurCommand[] = "\x80";
// An error of one sort brings on others.
constexpr int64_t kQuietMs = 600'000;
// The handler declines an error that the program has only constructed. Each costs a pause.
constexpr uint32_t kMostDeclined = 8;

// An exit this soon after an error is part of it.
constexpr int64_t kEchoMs = 10'000;

enum class Heard : uint8_t { kNothing, kBlankLine, kError };
Heard heard;
bool is_awaited;
int64_t quiet_until;
uint32_t constructed_count;
void* error_class;
char dump_path[decltype(handoff::Request::heap_dump)::kCapacity];
bool dump_is_whole;

bool is_set(const bool* flag) { return flag != nullptr && *flag; }

// Such a VM goes on to a fatal end, which has its own report.
bool dies_of_it() { return is_set(oom_hooks.exits) || is_set(oom_hooks.crashes); }

// `message` may be null.
bool report_oom_error(const char* message, const handoff::Context& caller) {
  // The VM gives its message only once.
  return report_and_go_on(
      {.cause = handoff::Cause::kOomError, .context = &caller, .message = message},
      message != nullptr ? settings.timeout_ms : 0);
}

void hear_heap_dump(const char* text, size_t size) {
  constexpr size_t kEndSize = sizeof " ...\n" - 1;
  const char* path = after(text, "Dumping heap to ", size);
  if (path != nullptr && path + kEndSize < text + size) {
    dump_is_whole = false;
    char directory[sizeof dump_path];
    Writer writer(dump_path);
    if (*path != '/' && !sandboxed && sys(SYS_getcwd, directory, sizeof directory) > 2) {
      writer.add(directory).add("/");
    }
    if (*path == '.' && path[1] == '/') path += 2;
    writer.add(path, text + size - kEndSize - path);
  }
  dump_is_whole |= after(text, "Heap dump file created", size) != nullptr;
}

bool is_oom_error(void* jni, void* throwable) {
  if (load(error_class) == nullptr) {
    void* found = oom_hooks.find_boot_class(jni, "java/lang/OutOfMemoryError");
    if (found == nullptr) return false;
    store(error_class, call_jni<void*>(jni, kNewGlobalRef, found));
    call_jni<void>(jni, kDeleteLocalRef, found);
  }
  void* known = load(error_class);
  return known != nullptr && call_jni<uint8_t>(jni, kIsInstanceOf, throwable, known) != 0;
}

}  // namespace

constinit OomHooks oom_hooks{};

void await_oom_error() {
  const char** command = oom_hooks.command;
  if (command == nullptr || dies_of_it() || !is_set(oom_hooks.displays_output) ||
      !compare_and_swap(is_awaited, false, true)) {
    return;
  }
  if (*command == nullptr || **command == '\0') *command = kOurCommand;
}

// The VM writes "#", the error and the option, each as a line. It reads the option after the error.
bool hear_oom_error(int fd, const char* text, size_t size, const handoff::Context& caller) {
  hear_heap_dump(text, size);
  if (oom_hooks.command == nullptr) return false;
  const bool is_ours = *oom_hooks.command == kOurCommand;
  const Heard before = heard;
  heard = Heard::kNothing;
  if (after(text, "# java.lang.OutOfMemoryError: ", size) == nullptr) {
    if (before == Heard::kBlankLine) vm.write(fd, "#\n", 2);
    if (is_ours && size == 2 && after(text, "#\n", size) != nullptr) heard = Heard::kBlankLine;
    return heard == Heard::kBlankLine ||
           (before == Heard::kError && after(text, "# -XX:OnOutOfMemoryError=", size) != nullptr);
  }
  if (is_ours) {
    *oom_hooks.command = "";
    heard = Heard::kError;
  }
  if (!dies_of_it() || contains(*oom_hooks.command, "kill")) {
    char message[256];
    Writer(message).add(text + 2, size - 3);
    store(quiet_until, now_ms() + kQuietMs);
    report_oom_error(message, caller);
  }
  return is_ours;
}

bool is_reported_oom_error(void* jni, void* throwable) {
  return (load(quiet_until) != 0 || load(constructed_count) != 0) && is_oom_error(jni, throwable);
}

bool follows_oom_error() { return now_ms() < load(quiet_until) - kQuietMs + kEchoMs; }

const char* heap_dump_path() { return dump_is_whole ? dump_path : ""; }

extern "C" void epitaph_vm_fill_in_from(void* jni, void* throwable, void*,
                                        const handoff::Context& caller) {
  if (is_oom_error(jni, throwable) && now_ms() >= load(quiet_until)) {
    const handoff::Region* region = service_link.region();
    if ((region == nullptr || load(region->has_constructed_oom) == 0) &&
        load(constructed_count) < kMostDeclined && report_oom_error(nullptr, caller)) {
      count_one(constructed_count);
    }
  }
  oom_hooks.fill_in_stack_trace(jni, throwable);
}

}  // namespace epitaph::client
