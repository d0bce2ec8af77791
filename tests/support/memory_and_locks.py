"""Made-up reports of memory and locks, sane and absurd, for web/tests/memory-and-locks.js."""

from support.made_up import DAY, now, report

MIB = 2**20
SECOND = 10**6
MARKUP = "<img src=x onerror=alert(1)>"


def java(function, line):
    file = function.split(".")[-2] + ".java"
    return {"kind": "COMPILED", "function": function, "file": file, "line": line}


def with_stacks(stacks, **fields):
    made = report(frames=(), signal="", jvm="21.0.4", **fields)
    made.ClearField("stacks")
    for frames in stacks:
        first = len(made.frames)
        for frame in frames:
            made.frames.add(**frame)
        made.stacks.add(frames=range(first, len(made.frames)), end="COMPLETE")
    return made


def parts_at(seconds_left):
    """Direct buffers and threads leak in the last four minutes."""
    leaked = max(0, 240 - seconds_left) / 240
    sizes = {"java_heap": 128 - seconds_left / 2000, "metaspace": 30, "code_cache": 14,
             "thread_stacks": 6 + 4 * leaked, "direct_buffers": 12 + 268 * leaked, "malloc": 22,
             "mapped_files": 16, "other": 8}
    return {name: int(size * MIB) for name, size in sizes.items()}, 40 + int(24 * leaked)


def killed():
    end = now()
    ages = [*range(86400, 3600, -1800), *range(3600, 300, -60), *range(300, -1, -3)]
    made = with_stacks(
        [[java("com.acme.Uploads.buffer", 88)], []],
        kind="OOM_KILLED", time_us=end, stacks_time_us=end - 4 * SECOND,
        threads=[
            {"tid": 1, "name": "upload-1", "stack": 0, "java_state": "RUNNABLE",
             "vm_state": "in_java"},
            {"tid": 2, "name": "C2 CompilerThread0", "stack": 1, "java_state": "RUNNABLE",
             "vm_state": "blocked"}],
        memory={
            "cgroup_limit_bytes": 512 * MIB, "parts": parts_at(0)[0], "grew": "direct_buffers",
            "history": [{"time_us": end - age * SECOND, "parts": parts_at(age)[0],
                         "threads": parts_at(age)[1]} for age in ages]})
    made.jvm.flight_recording = "/var/log/checkout/last.jfr"
    return made


def full_heap():
    made = report(kind="JAVA_OOM", signal="", jvm="21.0.4", memory={
        "heap_used_bytes": 200 * MIB, "parts": parts_at(0)[0],
        "classes": [
            {"name": "byte[]", "instances": 1_200_000, "bytes": 150 * MIB, "estimated": True},
            {"name": "java.util.concurrent.ConcurrentHashMap$Node", "instances": 900_000,
             "bytes": 30 * MIB, "estimated": True}]})
    made.jvm.heap_dump = "/var/log/checkout/java_pid7.hprof"
    return made


def deadlocked():
    def waiting(tid, name, stack, kind, lock, owner, **fields):
        wait = {"kind": kind, "lock": lock, "address": 0x7F0000 + 16 * owner, "owner_tid": owner}
        return {"tid": tid, "name": name, "stack": stack, "java_state": "BLOCKED",
                "vm_state": "blocked", "waits_for": wait, **fields}

    park = java("java.util.concurrent.locks.LockSupport.park", 221)
    return with_stacks(
        [[java("com.acme.Cart.total", 42), java("com.acme.Checkout.serve", 17)],
         [park, java("com.acme.Stock.reserve", 77)],
         [java("com.acme.Prices.of", 9)]],
        kind="KILLED", deadlocks=[{"tids": [11, -1, 13]}],
        threads=[
            *(waiting(20 + n, f"queued-{n}", 0, "MONITOR", "com.acme.Cart", -1) for n in range(5)),
            waiting(30, "elsewhere", 0, "MONITOR", "com.acme.Cart", 13),
            waiting(11, "http-1", 0, "MONITOR", "com.acme.Cart", -1),
            waiting(-1, "order-7", 1, "SYNCHRONIZER", "java.util.concurrent.locks.ReentrantLock",
                    13, unmounted=True),
            waiting(13, "pricing", 2, "CLASS_INITIALIZATION", "com.acme.Rates", 11)])


def absurd():
    end = now()
    most = 2**64 - 1
    times = [end, 2**63 - 1, end - 60 * SECOND, 0, -5, end - 30 * SECOND, end, end - 400 * DAY]
    made = report(
        kind="OOM_KILLED", stacks_time_us=2**63 - 1,
        threads=[{"tid": 1, "name": MARKUP, "stack": 0,
                  "waits_for": {"kind": 99, "lock": "<b>lock</b>", "owner_tid": 404}}],
        deadlocks=[{}, {"tids": [1, 404]}, {"tids": [7]}, {"tids": range(1000, 6000)}],
        memory={
            "cgroup_limit_bytes": 1, "grew": "<i>part</i>", "heap_used_bytes": 1,
            "history": [{"time_us": time, "parts": {"malloc": most, "other": most} if n else None}
                        for n, time in enumerate(times)],
            "classes": [{"name": "<u>class</u>", "instances": most, "bytes": most}, *[{}] * 500]})
    made.jvm.heap_dump = "<script>alert(2)</script>"
    return made


REPORTS = {"KILLED": killed, "FULL_HEAP": full_heap, "DEADLOCKED": deadlocked, "ABSURD": absurd}
