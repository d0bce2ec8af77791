"""The causes of other people's crashes. The expected ones are model-labelled."""

import json

import pytest

from support.paths import PUBLIC_LOGS
from support.runs import show

# None where the log shows no cause.
LOGS = {
    "agent_crash": ["jdk11_linux_segv_unpark"],
    "bad_index": ["jdk8_linux_segv_libzip"],
    "changed_archive": ["jdk8_linux_segv_memcpy", "jdk8_macos_sigbus_zip"],
    "collector_crash": ["jdk11_win_av_vmthread_crlf", "jdk8_linux_segv_gc_no_symbols",
                        "jdk8_linux_segv_gc_thread", "jdk8_linux_segv_shenandoah",
                        "jdk8_linux_segv_wild_pc_gc"],
    "ended_thread": ["jdk11_linux_segv_getcpuclockid", "jdk11_linux_segv_getcpuclockid_cut"],
    "heap_corruption": ["jdk8_linux_segv_cfree"],
    "java_heap": ["jdk21_macos_java_oom"],
    "jit_code": ["jdk12_linux_sigill_c2_code", "jdk8_ppc64_segv_c2_code"],
    "jit_crash": ["jdk8_linux_internal_c2_cienv", "jdk8_linux_internal_c2_loopnode",
                  "jdk8_ppc64le_segv_c2_thread"],
    "jni_misuse": ["jdk8_linux_segv_artemis_libaio"],
    "mapped_file_error": ["jdk8_linux_sigbus_arraycopy_stub"],
    "native_memory": ["jdk11_linux_oom_c2_arena", "jdk17_linux_oom", "jdk8_linux_invalid_e0000002",
                      "jdk8_linux_oom_c2_arena", "jdk8_linux_oom_cut", "jdk8_solaris_sparc_oom",
                      "jdk8_linux_oom_gc_thread_create", "jdk8_win_oom_crlf",
                      "jdk8_win_oom_startup_crlf"],
    "not_executable": ["jdk8_linux_segv_jna_ffi_closure", "jdk8_linux_segv_startup_icache_stub"],
    "null_call": ["jdk7_linux_segv_null_pc_a", "jdk7_linux_segv_null_pc_b"],
    "null_dereference": ["jdk8_linux_segv_cairo", "jdk8_linux_segv_native_thread"],
    "profiler_crash": ["jdk17_linux_segv_profiler_cut", "jdk17_linux_segv_profiler_large",
                       "jdk19_macos_internal_jfr", "jdk20_macos_sigbus_pcdesc",
                       "jdk8_ppc64le_segv_jfr_sampler"],
    "raised_signal": ["jdk25_macos_segv_pthread_kill"],
    "sent_signal": ["jdk22_linux_segv_sent_by_kill"],
    "stack_overflow": ["jdk8_linux_segv_c2_code_crlf"],
    "unsafe_access": ["jdk21_aarch64_musl_segv_unsafe", "jdk21_linux_segv_unsafe",
                      "jdk25_linux_segv_unsafe"],
    None: ["jdk11_linux_segv_cairo_header_only", "jdk27_aarch64_internal_shenandoah",
           "jdk8_linux_segv_jna_tmp_lib", "jdk8_win_internal_sharedruntime"],
}


@pytest.mark.skipif(not PUBLIC_LOGS.exists(), reason=f"{PUBLIC_LOGS} is absent")
@pytest.mark.parametrize("log, cause", [(log, cause) for cause in LOGS for log in LOGS[cause]])
def test_a_public_logs_cause(log, cause):
    report = json.loads(show(PUBLIC_LOGS / f"{log}.log", "--json"))
    assert report.get("cause", {}).get("name") == cause


@pytest.mark.skipif(not PUBLIC_LOGS.exists(), reason=f"{PUBLIC_LOGS} is absent")
@pytest.mark.parametrize("log", ["jdk8_linux_segv_gc_thread", "jdk8_linux_segv_wild_pc_gc"])
def test_a_log_without_its_libraries_neither_blames_nor_clears_one(log):
    assert "lacks the list of native libraries" in show(PUBLIC_LOGS / f"{log}.log")
