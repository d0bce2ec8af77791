// What a client sends to its handler, and the protocol as a whole. region.h has the memory that
// they share. Both are plain, fixed-width and in the host's byte order. A handler trusts neither.
//
// WHO CONNECTS. A service connects when it starts, and stays connected. Any other process with the
// client is a helper: it holds nothing, and connects only when it crashes. A process is a service
// if it holds a JVM, calls the API, or has the pid that ends EPITAPH_ORIGIN. `epitaph run` sets
// that variable for its command, and a preloaded client that finds none sets it for itself.
//
// FINDING A HANDLER. The client takes the first of these that applies. A socket is AF_UNIX and
// SOCK_SEQPACKET; a name that starts with '@' is abstract, without a trailing NUL. The client says
// nothing to a listener that it has no reason to trust (client/safe/trust.h).
//  1. EPITAPH_RUN names the socket of `epitaph run`, which also puts the client in LD_PRELOAD. If
//     that has ended, the client goes on, quietly.
//  2. EPITAPH_SOCKET names the socket of `epitaph serve`. If nobody listens, a service writes one
//     line to stderr, and tries again as under RECONNECTING.
//  3. A handler that the process or its origin has started listens on an abstract name, which the
//     client derives from EPITAPH_ORIGIN, EPITAPH_DIR and EPITAPH_SERVER.
//  4. The client starts `epitaph serve --fd 3`, with one end of a socketpair as descriptor 3. That
//     has SO_PASSCRED, and the hello may already wait in it. Descriptor 4, if it is open, is the
//     listener of 3. The program is EPITAPH_HANDLER, or is in ./, ../bin or ../../bin from the
//     library, or on PATH. It is orphaned at once, and has a new session, /dev/null as 0 to 2, no
//     other descriptor, all signals blocked, and the directory and the settings that the client
//     started with. It ends when no client, and no descendant of one, is left.
// A listener sets SO_PASSCRED. A sender is who SCM_CREDENTIALS says, on each message. Workers
// descend from the process that listens, which the client names in PR_SET_PTRACER.
//
// A CONNECTION serves one process image. Its first message comes within kHelloMs, and is a Hello, a
// Kill, a SnapshotOrder or kRelay. Every other one is a Notice. The handler closes a connection
// that sends anything else, and descriptors that it did not expect, and ignores a message from
// another pid than the Hello's. Answers go through the region: the handler writes only lifelines.
//
// A RELAY is a connection that starts with kRelay, and from then on carries only kAdopt, from any
// process. A client opens one before a chroot, for itself and its forks, which lose the path.
//
// A REQUEST is for a crash, an exit, a snapshot or an OutOfMemoryError, one at a time.
//  1. The client fills Region::request, sets Region::turn to kRequested, sends kRequest and waits
//     on `turn` as a futex, for at most Request::timeout_ms in all. A traced thread cannot time
//     out, so the handler kills a worker that traces for longer.
//  2. The handler sets kAccepted, and stops and unwinds the process. The requesting thread starts
//     from Request::context, not from its present registers.
//  3. Where ptrace is refused, the handler lists the threads in Region::parked and sets
//     kParkThreads. The client interrupts each; each publishes its registers and sleeps; the client
//     sets kAccepted. The handler reads the stacks through kMemory. The threads sleep until `turn`
//     leaves kAccepted.
//  4. If Request::has_callbacks, the handler lets the requesting thread go and sets kRunCallbacks.
//     The client runs each callback into a blob and sets kAccepted. The handler interrupts one that
//     takes over kCallbackMs with kInterruptSignal, and the client goes on to the next. (For a
//     handler that may not signal it, the client has a timer of twice that.) After kAllCallbacksMs
//     the handler files what there is, and kills a crashed client that does not end.
//  5. The handler sets kReleased, at any point after 1: as soon as it has what it needs or, where
//     it would die with the client, once the report is safe. After a crash the client dies at once
//     by the original signal, unless Request::vm_continues. After any other request it runs on.
// A thread that crashes meanwhile adds itself to Region::later_faults and waits.
//
// THE DOORBELL is for a handler that wants a report and may neither trace nor signal the client. It
// is a pipe whose owner is the client. The handler sets O_ASYNC on it for as long as it takes to
// write a byte, the kernel sends kInterruptSignal, and the client makes a kSummoned request.
//
// AT SIGTERM the client sends kStopping, and goes on. Region::stopping says how far the handler is
// with its check for a hang, so that the client can wait for that just before it ends.
//
// HOTSPOT'S ERROR REPORTER runs after the release when Request::vm_continues is set. If it opens
// hs_err, kErrorFile brings the descriptor, whose offset the VM is using: read it with pread. Just
// before it dies the client sets `turn` to kFarewell, sends kFarewell and waits for kReleased
// again, so that a handler which dies with it can first attach hs_err and upload. There is no
// farewell if the VM is killed.
//
// A forked CHILD closes the connection and is a helper. The handler finds the children that a
// service keeps through /proc, after a kChildren has told it to look. Their parents, which see the
// wait status, put the deaths among them into Region::children. Any process that is about to send
// SIGKILL says so in a Kill, on a connection of its own, so that its child's end is not taken for a
// death. So does a helper that is about to raise the signal that its child died of.
//
// EXEC closes the connection, and kMemory reads nothing from then on. The handler goes on watching
// a client with Role::kOrigin, whose next program may not have the client. A Hello on a connection
// that was accepted later, from the same process, retires the earlier one with no report.
//
// A CLOSED DESCRIPTOR. The end of a connection is not the end of the process: the application may
// have closed it. While the image lives, the handler then looks at `turn`, the wake word, every
// kWakePollMs, and takes kRequested, kFarewell and Region::children as it would the notices.
//
// THE END OF A PROCESS is known from kPidfd. Its wait status, where the handler can get it (from
// waitpid, PIDFD_GET_INFO or a zombie's stat), tells an exit from a kill. Where it cannot, as in a
// sibling PID namespace, Region::ending does.
//
// A LIFELINE tells the next handler of an end that this one does not live to see. It is a FIFO in
// the state directory. The handler sets Region::has_lifeline, sends one byte with the descriptor,
// and then reads Region::ending. The client leaves the message unread, so the FIFO has a writer for
// as long as the connection is open. Whenever it changes `ending` or connects anew, it takes the
// descriptor and writes a byte: it signs off. If it runs on, as after a failed exec, kRenew asks
// for another lifeline. One that loses its writer with no sign-off stands for a death. A client
// whose seccomp filter might kill it for signing off sets Region::refuses_lifelines beforehand,
// which the handler reads with `ending`, and signs off at once.
//
// RECONNECTING. A service that has lost its handler finds one anew, and sends a Hello with a new
// Region and the same State: at a request, in epitaph_start, and in a JVM, where one more thread
// does no harm, as soon as the handler is back. It does the same when it first has a State.
#pragma once

#include <stdint.h>

namespace epitaph::handoff {

// Covers the messages and the region.
inline constexpr uint16_t kVersion = 2;
inline constexpr uint32_t kMagic = 0x48545045;  // "EPTH"

inline constexpr char kRunVariable[] = "EPITAPH_RUN";
inline constexpr char kOriginVariable[] = "EPITAPH_ORIGIN";  // any text, a dash and a pid
// Never zero.
constexpr uint32_t hash_of_origin(const char* origin) {
  uint32_t hash = 0;
  for (; *origin != '\0'; ++origin) hash = hash * 31 + static_cast<unsigned char>(*origin);
  return hash != 0 ? hash : 1;
}
inline constexpr int kInheritedFd = 3;
inline constexpr int kInheritedListener = 4;
// The descriptors of an unread Hello count against the open files of each process of the sender's
// user, whenever that passes one of its own. Their limit may be 1,024.
inline constexpr int kBacklog = 100;

inline constexpr uint32_t kHelloMs = 10'000;
inline constexpr uint32_t kWakePollMs = 100;
inline constexpr uint32_t kCallbackMs = 500;
inline constexpr uint32_t kAllCallbacksMs = 5000;
// libc keeps this real-time signal for itself and lets no application block it. It is always
// queued (SI_QUEUE, SI_TIMER or POLL_IN), which tells it from libc's own (SI_TKILL).
inline constexpr int kInterruptSignal = 33;

enum class Type : uint16_t {
  kHello = 1,
  kKill = 2,
  kRequest = 3,
  kErrorFile = 4,  // with one descriptor
  kFarewell = 5,
  kRenew = 6,
  kChildren = 7,
  kRelay = 8,
  kAdopt = 9,  // with one descriptor: a new connection, which has SO_PASSCRED
  kStopping = 10,
  kSnapshotOrder = 11,
};

struct Notice {
  uint32_t magic = kMagic;
  uint16_t version = kVersion;
  Type type{};
};

// The descriptors of a Hello, in this order. The client opens them, so they work across namespaces
// and uids. All but the region may be absent. The two memfds have F_SEAL_SHRINK, F_SEAL_GROW and
// F_SEAL_SEAL. If `ulimit -f` forbids the region's size, it is empty, and the handler does all
// that.
enum Descriptor : uint32_t {
  kRegion,   // a memfd of sizeof(Region)
  kState,    // a memfd of sizeof(State)
  kMemory,   // /proc/self/mem, read-only
  kMaps,     // /proc/self/maps
  kPageMap,  // /proc/self/pagemap, of a service
  kProc,     // the directory /proc/self
  kRoot,     // the client's root directory, O_PATH
  kPidfd,
  kProcfs,    // /proc, in which a service's children are found
  kDoorbell,  // of a service: the pipe's two ends
  kBellPush,
  kLifeline,  // in no Hello: the handler's own end
  kDescriptorCount,
};

enum class Role : uint32_t {
  kHelper,  // it has crashed
  kService,
  kOrigin,  // a service whose next program will be one too
};

struct Hello {
  Notice notice{.type = Type::kHello};
  uint32_t descriptors = 0;  // bit N is set when Descriptor N is attached
  int32_t pid = 0;           // as the client sees it
  Role role = Role::kHelper;
  // NUL-terminated. Empty when the client has none: then the handler's own applies.
  char service[128] = {};
  char release[128] = {};
  char program[128] = {};  // for a process that has ended before /proc is read
};

struct Kill {
  Notice notice{.type = Type::kKill};
  int32_t target = 0;  // a pid, or minus a process group, as the sender sees it
};

// From `epitaph snapshot`. The handler answers with a line of text for each process, which starts
// with '+' for a report and '-' for a failure, and closes the connection.
struct SnapshotOrder {
  Notice notice{.type = Type::kSnapshotOrder};
  uint32_t origin = 0;    // as in Region, if the sender has the client, and so does its shell
  char target[128] = {};  // a service, a pid or nothing
};

static_assert(sizeof(Notice) == 8 && sizeof(Hello) == 404 && sizeof(Kill) == 12);

}  // namespace epitaph::handoff
