#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "schema/render/render.h"
#include "schema/text/text.h"

namespace epitaph {

Result<> show(const std::vector<std::string>& words) {
  bool json = false;
  TextOptions options{.colour = wants_colour(stdout)};
  std::string path;
  std::string attachment;
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i] == "--json") {
      json = true;
    } else if (words[i] == "--all-threads") {
      options.all_threads = true;
    } else if (words[i] == "--attachment" && i + 1 < words.size()) {
      attachment = words[++i];
    } else {
      path = words[i];
    }
  }
  if (path.empty() || words[0] != "show") return failure("usage: crashctl show FILE");
  const auto report = read_report_file(path);
  if (!report) return report.error();
  const Sink sink = stream_sink(stdout);
  if (attachment.empty()) {
    return json ? write_json(*report, {}, sink) : write_text(*report, {}, options, sink);
  }
  for (const auto& candidate : report->attachments()) {
    if (candidate.name() == attachment && sink(candidate.data())) return {};
  }
  return failure("the report has no attachment named {}", attachment);
}

}  // namespace epitaph

int main(int argc, char** argv) {
  const auto shown = epitaph::show({argv + 1, argv + argc});
  if (!shown) fmt::print(stderr, "crashctl: {}\n", epitaph::for_terminal(shown.error().message));
  return shown ? 0 : 1;
}
