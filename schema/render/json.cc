#include <fmt/format.h>

#include <map>
#include <set>

#include "schema/render/access.h"
#include "schema/render/endings.h"
#include "schema/render/freed_by.h"
#include "schema/render/json_writer.h"
#include "schema/render/locks.h"
#include "schema/render/memory.h"
#include "schema/render/names.h"
#include "schema/render/output.h"
#include "schema/render/render.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using Annotations = google::protobuf::RepeatedPtrField<v1::Annotation>;

std::string hex(uint64_t value) { return fmt::format("{:#x}", value); }

void put_enum(JsonWriter& json, std::string_view name, const std::string& value) {
  if (!value.ends_with("UNSPECIFIED")) json.field(name, lower_case(value));
}

void put_texts(JsonWriter& json, std::string_view name, const auto& texts) {
  if (texts.empty()) return;
  json.key(name).array([&] {
    for (const std::string& text : texts) json.text(text);
  });
}

void put_annotations(JsonWriter& json, const Annotations& annotations) {
  // The first of two with one key wins, as the innermost scope does.
  std::set<std::string_view> seen;
  std::vector<std::string> truncated;
  json.key("annotations").object([&] {
    for (const v1::Annotation& annotation : annotations) {
      if (!seen.insert(annotation.key()).second) continue;
      json.key(annotation.key()).text(annotation.value());
      if (annotation.truncated()) truncated.push_back(annotation.key());
    }
  });
  put_texts(json, "truncated_annotations", truncated);
}

void put_signal(JsonWriter& json, const v1::Signal& signal) {
  json.field("number", signal.number());
  json.field("name", signal.name());
  json.key("code").number(signal.code());
  json.field("code_name", signal.code_name());
  if (signal.has_fault_address()) json.field("fault_address", hex(signal.fault_address()));
  if (signal.has_sender_pid()) json.key("sender_pid").number(signal.sender_pid());
  if (signal.has_sender_uid()) json.key("sender_uid").number(signal.sender_uid());
  json.field("tid", signal.tid());
  json.flag("stack_overflow", signal.stack_overflow());
  json.field("instruction", signal.instruction());
  put_fault_evidence(json, signal);
  if (!signal.has_fault_mapping()) return;
  const v1::Mapping& mapping = signal.fault_mapping();
  json.key("fault_mapping").object([&] {
    json.field("start", hex(mapping.start()));
    json.field("end", hex(mapping.end()));
    json.key("offset").number(mapping.offset());
    json.field("permissions", mapping.permissions());
    json.field("path", mapping.path());
    if (mapping.has_file_size()) json.key("file_size").number(mapping.file_size());
  });
}

void put_summary(JsonWriter& json, const v1::Report& report, const Triage& triage) {
  json.field("id", report.id());
  json.time("time", report.time_us());
  json.time("stacks_time", report.stacks_time_us());
  json.field("kind", kind_name(report.kind()));
  json.field("title", triage.title.empty() ? report_title(report) : triage.title);
  json.field("service", report.service());
  json.field("release", report.release());
  json.field("host", report.host().name());
  json.field("pod", report.host().pod().name());
  json.field("namespace", report.host().pod().namespace_());
  json.field("node", report.host().pod().node());
  json.field("pid", report.process().pid());
  json.field("group", triage.group);
  json.field("signal", report.signal().name());
  json.field("jvm_version", report.jvm().version());
  json.field("message", report.message());
  json.field("exception_type", report.exception_type());
  put_enum(json, "source", v1::Report::Source_Name(report.source()));
  json.field("suppressed", report.suppressed());
  json.field("pause_us", report.pause_us());
  json.field("format_version", report.format_version());
  put_texts(json, "signature", triage.signature);
  if (!triage.cause) return;
  json.key("cause").object([&] {
    json.field("name", triage.cause->name);
    json.field("summary", triage.cause->summary);
    put_texts(json, "evidence", triage.cause->evidence);
    json.field("next_step", triage.cause->next_step);
  });
}

void put_host(JsonWriter& json, const v1::Host& host) {
  json.field("name", host.name());
  json.field("os", host.os());
  json.field("kernel", host.kernel());
  json.field("arch", host.arch());
  json.field("cpu", host.cpu());
  json.field("cpu_count", host.cpu_count());
}

void put_process(JsonWriter& json, const v1::Process& process) {
  json.field("pid", process.pid());
  json.field("executable", process.executable());
  put_texts(json, "arguments", process.arguments());
  json.key("environment").object([&] {
    const std::map<std::string, std::string> sorted(process.environment().begin(),
                                                    process.environment().end());
    for (const auto& [name, value] : sorted) json.key(name).text(value);
  });
  if (process.has_uid()) json.key("uid").number(process.uid());
  json.time("start_time", process.start_time_us());
  if (process.has_exit_code()) json.key("exit_code").number(process.exit_code());
}

void put_jvm(JsonWriter& json, const v1::Jvm& jvm) {
  json.field("version", jvm.version());
  json.field("name", jvm.name());
  json.field("collector", jvm.collector());
  json.field("command", jvm.command());
  put_texts(json, "options", jvm.options());
  json.field("max_heap_bytes", jvm.max_heap_bytes());
  json.field("max_metaspace_bytes", jvm.max_metaspace_bytes());
  json.field("max_direct_bytes", jvm.max_direct_bytes());
  json.field("thread_stack_bytes", jvm.thread_stack_bytes());
  json.flag("refused_to_start", jvm.refused_to_start());
  json.field("heap_dump", jvm.heap_dump());
  json.field("flight_recording", jvm.flight_recording());
}

void put_circumstances(JsonWriter& json, const v1::Report& report) {
  if (report.has_signal())
    json.key("signal_info").object([&] { put_signal(json, report.signal()); });
  if (!report.later_signals().empty()) {
    json.objects("later_signals", report.later_signals(),
                 [&](const v1::Signal& signal) { put_signal(json, signal); });
  }
  if (report.has_host()) json.key("host_info").object([&] { put_host(json, report.host()); });
  if (report.has_process())
    json.key("process").object([&] { put_process(json, report.process()); });
  if (report.has_jvm()) json.key("jvm").object([&] { put_jvm(json, report.jvm()); });
  if (report.has_memory()) json.key("memory").object([&] { put_memory(json, report.memory()); });
  json.objects("modules", report.modules(), [&](const v1::Module& module) {
    json.field("path", module.path());
    json.field("build_id", module.build_id());
    json.field("start", hex(module.start()));
    json.field("end", hex(module.end()));
    json.field("load_bias", hex(module.load_bias()));
    put_enum(json, "symbols", v1::Module::Symbols_Name(module.symbols()));
    json.flag("deleted", module.deleted());
  });
}

void put_application_data(JsonWriter& json, const v1::Report& report) {
  put_annotations(json, report.annotations());
  json.objects("breadcrumbs", report.breadcrumbs(), [&](const v1::Breadcrumb& breadcrumb) {
    json.time("time", breadcrumb.time_us());
    json.key("text").text(breadcrumb.text());
    json.field("tid", breadcrumb.tid());
    json.flag("truncated", breadcrumb.truncated());
  });
  json.objects("blobs", report.blobs(), [&](const v1::Blob& blob) {
    json.key("name").text(blob.name());
    json.key("size").number(blob.data().size());
    if (is_text(blob.data())) {
      json.key("text").text(blob.data());
    } else {
      const std::vector<uint8_t> bytes(blob.data().begin(), blob.data().end());
      json.field("hex", fmt::format("{:02x}", fmt::join(bytes, "")));
    }
    json.flag("truncated", blob.truncated());
    json.field("failure", blob.failure());
  });
  json.objects("attachments", report.attachments(), [&](const v1::Attachment& attachment) {
    json.key("name").text(attachment.name());
    json.key("size").number(attachment.data().size());
    json.flag("truncated", attachment.truncated());
  });
  json.objects("missing", report.missing(), [&](const v1::Missing& missing) {
    json.key("what").text(missing.what());
    json.key("why").text(missing.why());
  });
}

std::string frame_json(const v1::Report& report, const v1::Frame& frame) {
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    put_enum(json, "kind", v1::Frame::Kind_Name(frame.kind()));
    // Only a call through a null pointer is really at zero. A log gives some frames no address.
    if (frame.address() != 0 || frame.function().empty())
      json.field("address", hex(frame.address()));
    if (const v1::Module* module = module_of(report, frame)) {
      json.field("module", file_name(module->path()));
      json.field("module_offset", hex(frame.address() - module->load_bias()));
    }
    json.field("function", frame.function());
    if (frame.has_function_offset()) json.key("function_offset").number(frame.function_offset());
    json.field("file", frame.file());
    json.field("line", frame.line());
    json.key("inlined").raw(frame.inlined() ? "true" : "false");
    put_enum(json, "found_by", v1::Frame::FoundBy_Name(frame.found_by()));
    json.flag("interrupted", frame.interrupted());
    json.field("gap", frame.gap());
    json.field("signature", frame.signature());
    if (frame.has_bci()) json.key("bci").number(frame.bci());
    json.field("compiler", frame.compiler());
    json.flag("native_method", frame.native_method());
    json.flag("hidden", frame.hidden());
    json.flag("osr", frame.osr());
    json.flag("deoptimized", frame.deoptimized());
  });
  return out;
}

void put_thread_facts(JsonWriter& json, const v1::Thread& thread) {
  json.field("tid", thread.tid());
  json.field("name", thread.name());
  json.key("crashed").raw(thread.crashed() ? "true" : "false");
  json.field("java_state", thread.java_state());
  json.field("vm_state", thread.vm_state());
  json.field("compiling", thread.compiling());
  json.field("vm_operation", thread.vm_operation());
  if (thread.has_virtual_thread()) json.key("virtual_thread").text(thread.virtual_thread());
  if (thread.has_joins_tid()) json.key("joins_tid").number(thread.joins_tid());
  json.flag("unmounted", thread.unmounted());
  if (thread.has_waits_for())
    json.key("waits_for").object([&] { put_wait(json, thread.waits_for()); });
  if (!thread.annotations().empty()) put_annotations(json, thread.annotations());
  if (thread.registers().empty()) return;
  put_pointees(json, thread);
  json.key("registers").object([&] {
    for (const v1::Register& each : thread.registers())
      json.key(each.name()).text(hex(each.value()));
  });
}

void put_stacks(JsonWriter& json, const v1::Report& report, BufferedSink& output) {
  RenderedFrames frames(report.frames_size(),
                        [&](uint32_t index) { return frame_json(report, report.frames(index)); });
  const auto put_stack = [&](const v1::Stack* found) {
    const v1::Stack& stack = found && output.drain() ? *found : v1::Stack::default_instance();
    put_enum(json, "end", v1::Stack::End_Name(stack.end()));
    json.field("end_detail", stack.end_detail());
    json.key("frames").array([&] {
      for (const uint32_t index : stack.frames()) {
        json.raw(frames[index]);
        if (!output.drain()) break;
      }
    });
  };
  put_ending(json, report, put_stack);
  if (report.has_freed_by()) {
    json.key("freed_by").object([&] {
      put_freed_by(json, report);
      put_stack(stack_of(report, freeing_thread(report.freed_by())));
    });
  }
  json.objects("threads", report.threads(), [&](const v1::Thread& thread) {
    put_thread_facts(json, thread);
    put_stack(stack_of(report, thread));
  });
}

}  // namespace

Result<> write_json(const v1::Report& report, const Triage& triage, const Sink& sink) {
  if (auto checked = check_report(report); !checked) return checked;
  BufferedSink output(sink);
  JsonWriter json(output.buffer());
  json.object([&] {
    put_summary(json, report, triage);
    put_deadlocks(json, report);
    put_stacks(json, report, output);
    put_application_data(json, report);
    put_circumstances(json, report);
  });
  output.buffer() += '\n';
  return output.finish();
}

}  // namespace epitaph
