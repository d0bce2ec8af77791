// Sentry's envelope, with one event in it.
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "schema/render/json_writer.h"
#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/alerts/formats.h"

namespace epitaph {
namespace {

// Every other part has a bound of its own, and they leave room for this.
constexpr size_t kStackBytes = 400 << 10;
constexpr size_t kMostFrames = 250;
constexpr size_t kMostThreads = 100;
constexpr size_t kMostImages = 100;
constexpr size_t kMostAnnotations = 100;
constexpr int kMostBreadcrumbs = 100;
constexpr int kMostExceptions = 10;
constexpr size_t kTextBytes = 400;
constexpr size_t kMessageBytes = 2000;
constexpr size_t kTagBytes = 200;

// On one line, which also bounds what escaping can add.
std::string brief(std::string_view text, size_t limit = kTextBytes) {
  return shortened(for_terminal(text.substr(0, limit + 4)), limit);
}

std::string hex(uint64_t number) { return fmt::format("{:#x}", number); }

// The first 16 bytes as a UUID, whose first three parts are little-endian.
std::string debug_id(std::string build_id) {
  build_id.resize(32, '0');
  std::string id;
  for (const int byte : {3, 2, 1, 0, -1, 5, 4, -1, 7, 6, -1, 8, 9, -1, 10, 11, 12, 13, 14, 15})
    id += byte < 0 ? "-" : build_id.substr(byte * 2, 2);
  return id;
}

// The members of an event that come from a report.
class CrashWriter {
 public:
  CrashWriter(JsonWriter& json, const Event& event, const v1::Report& report)
      : json_(json), event_(event), report_(report), crashed_(crashed_thread(report)) {}

  void put() {
    put_values("exception", [&] { put_exceptions(); });
    put_values("threads", [&] { put_threads(); });
    put_values("breadcrumbs", [&] { put_breadcrumbs(); });
    json_.key("debug_meta").object([&] {
      json_.objects("images", images_, [&](const v1::Module* module) { put_image(*module); });
    });
  }

 private:
  void put_values(const char* name, auto put_items) {
    json_.key(name).object([&] { json_.key("values").array(put_items); });
  }

  std::string frame_json(const v1::Frame& frame) {
    std::string out;
    JsonWriter json(out);
    json.object([&] {
      std::string_view function = frame.function();
      if (const size_t dot = function.rfind('.'); is_java_frame(frame) && dot != function.npos) {
        json.field("module", brief(function.substr(0, dot)));
        function.remove_prefix(dot + 1);
      }
      json.field("platform", is_java_frame(frame) ? "java" : "native");
      json.field("function", brief(function));
      json.field("filename", brief(frame.file()));
      json.field("lineno", frame.line());
      json.key("in_app").raw(is_noise(report_, frame) ? "false" : "true");
      const v1::Module* module = module_of(report_, frame);
      if (module) json.field("package", brief(module->path()));
      // Sentry looks up each address, and would repeat the inlined frames that are known here.
      if (is_java_frame(frame) || frame.line() || frame.inlined()) return;
      json.field("instruction_addr", hex(frame.address()));
      static const RE2 build_id("[0-9a-f]{2,128}");
      if (module && images_.size() < kMostImages && RE2::FullMatch(module->build_id(), build_id))
        images_.insert(module);
    });
    return out;
  }

  // Outermost first, or empty. The innermost frames are kept.
  std::string stack_json(const v1::Stack* stack) {
    const auto gap = [](std::string_view why) {
      return fmt::format(R"({{"function":"[frames {}]","in_app":false}})", why);
    };
    std::vector<std::string> frames;
    for (const v1::Frame* frame : frames_of(report_, stack)) {
      if (frames.size() >= kMostFrames - 2 || stack_bytes_ > kStackBytes) {
        frames.push_back(gap("left out"));
        break;
      }
      if (!frame->gap().empty()) frames.push_back(gap("missing"));
      stack_bytes_ += frames.emplace_back(frame_json(*frame)).size();
    }
    if (frames.empty()) return "";
    return fmt::format(R"({{"frames":[{}]}})", fmt::join(frames.rbegin(), frames.rend(), ","));
  }

  void put_stack(const v1::Stack* stack) {
    if (const std::string text = stack_json(stack); !text.empty())
      json_.key("stacktrace").raw(text);
  }

  void put_mechanism() {
    json_.key("mechanism").object([&] {
      json_.field("type", event_.kind.empty() ? "generic" : event_.kind);
      json_.key("handled").raw(event_.kind == "snapshot" ? "true" : "false");
      json_.field("help_link", event_.url);
      const v1::Signal& signal = report_.signal();
      if (!signal.number()) return;
      json_.key("meta").object([&] {
        json_.key("signal").object([&] {
          json_.field("number", signal.number());
          json_.field("code", signal.code());
          json_.field("name", brief(signal.name()));
          json_.field("code_name", brief(signal.code_name()));
        });
      });
    });
  }

  // The root cause comes first.
  void put_exceptions() {
    const int count = report_.exceptions_size();
    for (int index = count - 1; index >= 0; index = std::min(index, kMostExceptions - 1) - 1) {
      const v1::Exception& exception = report_.exceptions(index);
      json_.object([&] {
        json_.key("type").text(brief(exception.type()));
        json_.field("value", brief(exception.message(), kMessageBytes));
        put_stack(stack_of(report_, exception));
        if (index == 0) put_mechanism();
      });
    }
    if (count > 0) return;
    json_.object([&] {
      const std::string_view message = trimmed(report_.message());
      json_.field("type", error_type(event_, &report_));
      json_.field("value", brief(event_.title) +
                               (message.empty() ? "" : ": " + brief(message, kMessageBytes)));
      put_mechanism();
      if (!crashed_) return;
      json_.field("thread_id", std::to_string(crashed_->tid()));
      put_stack(stack_of(report_, *crashed_));
    });
  }

  // One for each stack, since most threads share a few.
  void put_threads() {
    std::set<const v1::Stack*> stacks;
    for (const v1::Thread& thread : report_.threads()) {
      if (stacks.size() == kMostThreads || stack_bytes_ > kStackBytes) return;
      const v1::Stack* stack = stack_of(report_, thread);
      if (!stacks.insert(stack).second) continue;
      json_.object([&] {
        json_.field("id", std::to_string(thread.tid()));
        json_.field("name", brief(thread.name()));
        json_.field("state", brief(thread.java_state()));
        json_.flag("crashed", &thread == crashed_);
        if (&thread != crashed_ || report_.exceptions_size() > 0) put_stack(stack);
      });
    }
  }

  void put_breadcrumbs() {
    const int first = std::max(0, report_.breadcrumbs_size() - kMostBreadcrumbs);
    for (int index = first; index < report_.breadcrumbs_size(); ++index) {
      json_.object([&] {
        json_.field("timestamp", rfc3339(report_.breadcrumbs(index).time_us()));
        json_.field("message", brief(report_.breadcrumbs(index).text()));
      });
    }
  }

  void put_image(const v1::Module& module) {
    json_.field("type", "elf");
    json_.key("code_file").text(brief(module.path()));
    json_.field("code_id", module.build_id());
    json_.field("debug_id", debug_id(module.build_id()));
    json_.field("image_addr", hex(module.start()));
    json_.field("image_size", module.end() - std::min(module.start(), module.end()));
    json_.field("image_vmaddr", hex(module.start() - module.load_bias()));
  }

  JsonWriter& json_;
  const Event& event_;
  const v1::Report& report_;
  const v1::Thread* crashed_;
  size_t stack_bytes_ = 0;
  std::set<const v1::Module*> images_;
};

void put_tags(JsonWriter& json, const Event& event, const v1::Report* report) {
  std::map<std::string, std::string_view> tags = {
      {"service", event.service}, {"pod", event.pod},     {"namespace", event.pod_namespace},
      {"node", event.node},       {"cause", event.cause}, {"kind", event.kind},
      {"group", event.group}};
  std::erase_if(tags, [](const auto& tag) { return tag.second.empty(); });
  if (report) {
    tags.emplace("jvm", report->jvm().version());
    static const RE2 key("[a-zA-Z0-9_.:-]{1,32}");
    const auto add = [&](const auto& annotations) {
      for (const v1::Annotation& annotation : annotations) {
        if (tags.size() < kMostAnnotations && RE2::FullMatch(annotation.key(), key))
          tags.emplace(annotation.key(), annotation.value());
      }
    };
    if (const v1::Thread* thread = crashed_thread(*report)) add(thread->annotations());
    add(report->annotations());
  }
  for (const auto& [name, value] : tags) json.field(name, brief(value, kTagBytes));
}

const char* level_of(const Event& event) {
  using enum EventType;
  if (event.kind == "snapshot" || event.type == kCoverageResumed || event.type == kTest)
    return "info";
  return event.is_one_crash() ? "fatal" : "error";
}

}  // namespace

// An alert about one crash has that report's id, so Sentry counts the crash once.
std::string sentry_envelope(const Event& event, const v1::Report* report) {
  const std::string id = event.is_one_crash() ? event.report : id_from(event.id);
  if (!event.is_one_crash()) report = nullptr;
  std::string item;
  JsonWriter json(item);
  json.object([&] {
    json.field("event_id", id);
    json.field("timestamp", rfc3339(event.time_us));
    json.field("platform", report ? "native" : "other");
    json.field("level", level_of(event));
    json.field("logger", "epitaph");
    json.field("release", brief(event.release, kTagBytes));
    json.field("server_name", brief(event.host, kTagBytes));
    json.key("sdk").raw(R"({"name":"epitaph","version":")" EPITAPH_VERSION "\"}");
    json.key("fingerprint").array([&] {
      if (!event.is_one_crash()) json.text(name_of(event.type));
      json.text(event.group.empty() ? brief(event.service) : event.group);
    });
    json.key("tags").object([&] { put_tags(json, event, report); });
    json.key("extra").object([&] {
      json.field("report_url", event.url);
      json.field("group_url", event.group_url);
      json.field("details", event.details);
      json.field("crashes", event.crashes);
    });
    if (report) return CrashWriter(json, event, *report).put();
    json.key("logentry").object([&] { json.field("formatted", event.summary); });
  });
  return fmt::format("{{\"event_id\":\"{}\"}}\n{{\"type\":\"event\",\"length\":{}}}\n{}\n", id,
                     item.size(), item);
}

// Its form is SECONDS:CATEGORY;CATEGORY:..., and a comma parts one limit from the next.
std::chrono::seconds sentry_pause(std::string_view rate_limits) {
  double longest = 0;
  for (const auto& limit : absl::StrSplit(std::string(rate_limits), ',')) {
    const std::vector<std::string> parts = absl::StrSplit(limit, ':');
    double seconds = 0;
    if (parts.size() < 2 || !absl::SimpleAtod(parts[0], &seconds)) continue;
    const std::set<std::string> categories = absl::StrSplit(parts[1], ';');
    if (parts[1].empty() || categories.contains("error") || categories.contains("default"))
      longest = std::max(longest, seconds);
  }
  return std::chrono::seconds(static_cast<int64_t>(std::ceil(std::min(longest, 1e9))));
}

std::string error_type(const Event& event, const v1::Report* report) {
  if (!report) return event.kind;
  if (report->exceptions_size() > 0) return brief(report->exceptions(0).type());
  if (!report->exception_type().empty()) return brief(report->exception_type());
  const bool has_signal = report->kind() == v1::Report::SIGNAL && !report->signal().name().empty();
  return has_signal ? brief(report->signal().name()) : event.kind;
}

}  // namespace epitaph
