// The memory that one client shares with its handler; messages.h has the protocol. Each connection
// has a Region, and a process that calls the API has a State too. Both start as zeros, and pages
// that nobody has touched cost nothing. A stray write of the application can hit any of it, so the
// handler copies a part first and then validates the copy.
//
// Tids are as the client sees them, and addresses are the client's.
#pragma once

#include <stdint.h>

namespace epitaph::handoff {

// Up to N bytes. A greater `size` says that the rest was cut off.
template <uint32_t N>
struct Text {
  static constexpr uint32_t kCapacity = N;
  uint32_t size;
  char bytes[N];
};

// Integer registers by DWARF number; ppc64's link register is in the last slot.
struct Context {
  uint64_t pc;
  uint64_t known;  // bit N is set when registers[N] is
  uint64_t registers[33];
};

struct Fault {
  int32_t tid;
  int32_t signal;  // 0 when there was none
  int32_t code;
  int32_t sender_pid;  // with sender_uid, when `code` is not positive
  uint32_t sender_uid;
  uint32_t reserved;
  uint64_t address;  // when `code` is positive
  // In a JVM whose own handler has not seen the signal: the one that has, or 1 for the default.
  uint64_t foreign_handler;
};

enum class Cause : uint32_t {
  kSignal = 1,    // the message is libc's abort message, if any
  kSnapshot = 2,  // the message is the reason
  kVm = 3,        // the message is what HotSpot printed as it began to die
  kOomError = 4,  // the message is the VM's, or empty while Java code constructs the error
  kExit = 5,      // the context is that of exit's caller, or all zeros when main has returned
  kGoFault = 6,   // Go's runtime may recover from it, or turn it into an exit
  kSummoned = 7,  // the handler has rung the doorbell
};

struct Request {
  Cause cause;
  uint32_t timeout_ms;
  uint32_t has_callbacks;
  uint32_t vm_continues;
  int32_t exit_status;
  uint32_t reserved;
  Fault fault;
  // With a signal, the interrupted instruction. Without, the caller of the client: `pc` is then a
  // return address, and only the callee-saved registers are known.
  Context context;
  uint64_t signal_context;   // the address of the ucontext_t, or 0
  uint64_t environment;      // the value of `environ`
  Text<252> exception_type;  // mangled
  Text<2044> message;
  Text<508> heap_dump;  // the path of one that the VM has written
};

enum class Turn : uint32_t {
  kIdle,
  kRequested,
  kAccepted,
  kParkThreads,
  kRunCallbacks,
  kReleased,
  kFarewell,
};

// What the client last knew of its end.
enum class Ending : uint32_t {
  kUnmarked,  // it may end in an ordinary way without saying so
  kRunning,   // it will say so: an end in this state is a death
  kOrdinary,  // exit, _exit, or a signal that asks it to stop
  kExec,      // it is starting Region::next_program
  kPassedOn,  // it raises the signal that its child has died of
  kReplaced,  // it has connected anew, with another Region
};

// What has come of a SIGTERM. It is a futex, on which the client may wait before it ends.
enum class Stopping : uint32_t {
  kNotAsked,
  kAsked,     // by the client, with a kStopping. The rest are the handler's
  kChecking,  // for a hang
  kStuck,     // it has seen a sign of one
  kChecked,
};

// Fields that each end with a NUL, in Java's modified UTF-8. "T", a type and a message begin each
// throwable, the outermost first. "F", a class, a method, a file and a line make a frame, as does
// "N" for a native method. "M" stands for further frames.
using ExceptionText = Text<(64 << 10) - 4>;

// What the client knows of its exit.
struct Exit {
  int32_t code;  // plus one, for an exit that is to be filed and for one on HotSpot's fatal path
  uint32_t is_declined;
  // What a JVM printed as it started: byte n, from 0, is at n % sizeof printed.
  uint32_t printed_size;
  char printed[2036];
  ExceptionText exception;  // that the JVM's main thread has died of
};

// A process-wide annotation. `key` is written once, before the slot is counted. A writer sets the
// low bit of `version`, fills values[(version / 2 + 1) % 2] and makes `version` the next even
// number. So values[version / 2 % 2] is whole, also when the writer dies half way.
struct alignas(64) Annotation {
  static constexpr uint32_t kUnset = UINT32_MAX;  // as a value's size
  uint32_t version;
  Text<56> key;
  Text<508> values[2];
};

// `version` is a multiple of 4 while the slot is free, one more while it is written, and two more
// while it is in scope. Of a thread's slots with one key, the highest `order` is the innermost.
struct alignas(64) ScopedAnnotation {
  uint32_t version;
  int32_t tid;  // 0 for the process
  uint32_t order;
  Text<56> key;
  Text<244> value;
};

// Breadcrumb number N, from 1, is in slot N % kBreadcrumbs. `stamp` is 2N - 1 while it is written
// and 2N afterwards.
struct alignas(64) Breadcrumb {
  uint64_t stamp;
  int64_t time_ns;  // since the Unix epoch
  int32_t tid;
  Text<232> text;
};

// Memory for the handler to copy. `version` is as in ScopedAnnotation.
struct Range {
  uint32_t version;
  Text<56> name;
  uint64_t address;
  uint64_t size;
};

// A callback's output is a row of these, unaligned, each followed by its bytes. A printf conversion
// such as "%-*s" comes after its arguments, for the handler to format. An argument is a string's
// bytes, or the eight of an integer or a double.
struct Piece {
  enum Kind : uint16_t { kBytes = 1, kArgument, kConversion };
  Kind kind;
  uint16_t size;
};

enum class Outcome : uint16_t { kRunning = 1, kDone, kFaulted, kTimedOut, kOutOfRoom };

// One callback. Its pieces are the `size` bytes of Region::pieces from `offset`.
struct Blob {
  Outcome outcome;
  uint16_t signal;  // with kFaulted
  uint32_t offset;
  uint32_t size;
  Text<56> name;
};

// Entry number n, from 0, goes into slot n % kSlots. The handler takes it and leaves 0.
struct Ring {
  static constexpr uint32_t kSlots = 128;
  static constexpr uint32_t kComing = UINT32_MAX;  // holds a slot until its entry is known
  uint32_t count;
  uint32_t slots[kSlots];
};

// What a service, and the processes that it forks, see of their children.
struct Children {
  static constexpr uint32_t kSignalBits = 8;
  uint32_t announced;  // set by the client with a kChildren, and cleared by the handler
  Ring forked;         // pids
  Ring killed;         // pid << kSignalBits | signal, for a child that was reaped after a signal
};

inline constexpr uint32_t kLaterFaults = 16;
inline constexpr uint32_t kAnnotations = 256;
inline constexpr uint32_t kScopedAnnotations = 8192;
inline constexpr uint32_t kBreadcrumbs = 256;
inline constexpr uint32_t kRanges = 64;
inline constexpr uint32_t kRangeBytes = 64 << 10;
inline constexpr uint32_t kBlobs = 64;
inline constexpr uint32_t kBlobBytes = 16 << 10;    // once formatted
inline constexpr uint32_t kPieceBytes = 128 << 10;  // of one blob
inline constexpr uint32_t kParkedThreads = 32768;

// A count says how many slots have been used, and exceeds the limit when some were refused.
struct Region {
  Turn turn;  // a futex: whoever changes it wakes all waiters
  Ending ending;
  Stopping stopping;
  uint32_t later_fault_count;
  uint32_t parked_count;
  uint32_t has_lifeline;
  uint32_t refuses_lifelines;
  uint32_t has_constructed_oom;  // set by the handler, once it has filed such an error
  uint32_t has_vm;
  uint32_t origin;  // a hash of EPITAPH_ORIGIN, which a start script shares with its children
  Children children;
  Text<252> next_program;
  Request request;
  Fault later_faults[kLaterFaults];  // `signal` is written last
  Exit exit;
  Text<124> labels[2];  // the service and the release, from the handler, for `epitaph stack`
  // A tid from the handler, which that thread replaces with the address of its Context.
  uint64_t parked[kParkedThreads];
};

struct State {
  uint32_t annotation_count;
  uint32_t scoped_count;
  uint32_t range_count;
  uint32_t blob_count;  // also the progress of the callbacks
  alignas(64) uint64_t breadcrumb_count;

  Annotation annotations[kAnnotations];
  Breadcrumb breadcrumbs[kBreadcrumbs];
  Range ranges[kRanges];
  ScopedAnnotation scoped[kScopedAnnotations];
  Blob blobs[kBlobs];
  char pieces[kBlobs * kBlobBytes];
};

static_assert(sizeof(Request) == 3176 && sizeof(Region) == 335136 && sizeof(State) == 4023936,
              "a new layout needs a new kVersion");

}  // namespace epitaph::handoff
