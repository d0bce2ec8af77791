#include "server/alerts/yaml_document.h"

#include <absl/cleanup/cleanup.h>
#include <yaml.h>

#include <algorithm>
#include <span>

#include "schema/text/text.h"

namespace epitaph {
namespace {

// libyaml's time grows with the square of the depth, and of the number of anchors.
constexpr size_t kMostBytes = 256 << 10;
constexpr ptrdiff_t kMostBrackets = 5000;

std::string_view line_of(std::string_view text, size_t index) {
  for (; index > 0 && !text.empty(); --index) take_line(text);
  return take_line(text);
}

const char* fix_for(std::string_view line) {
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != line.npos)
    return "Indent with spaces, not tabs";
  if (line.find("query:") != line.npos && line.find(": ") != line.rfind(": "))
    return "A query's term has no space after its colon. Text that has one belongs in quotes";
  if (line.find_first_of("@*\"'%`") != line.npos || line.find(": ") != line.rfind(": "))
    return "Put the whole value in quotes, as in query: '@team:payments'";
  return "Write 'key: value', line up the keys that belong together, and close each bracket";
}

Error mistake_of(const yaml_parser_t& parser, std::string_view text) {
  if (parser.error == YAML_READER_ERROR) {
    return failure("line {}: {}. Save the file as plain text in UTF-8",
                   std::ranges::count(text.substr(0, parser.problem_offset), '\n') + 1,
                   parser.problem);
  }
  const std::string_view problem = parser.problem ? parser.problem : "out of memory";
  const std::string_view context = parser.context ? parser.context : "";
  // That a token or a bracket never ends is noticed some lines after its start.
  const bool is_earlier = parser.error == YAML_SCANNER_ERROR
                              ? !context.empty() && problem.find("tab") == problem.npos
                              : context.find("flow") != context.npos;
  const size_t line = (is_earlier ? parser.context_mark : parser.problem_mark).line;
  return failure("line {}: this is not YAML ({}). {}", line + 1, problem,
                 fix_for(line_of(text, line)));
}

// Null after a mistake.
std::shared_ptr<yaml_document_t> next_document(yaml_parser_t& parser) {
  std::shared_ptr<yaml_document_t> document(new yaml_document_t{}, [](yaml_document_t* loaded) {
    yaml_document_delete(loaded);
    delete loaded;
  });
  return yaml_parser_load(&parser, document.get()) ? document : nullptr;
}

}  // namespace

Result<YamlNode> YamlNode::parse(std::string_view text) {
  if (text.size() > kMostBytes) return failure("the file may have {} KiB", kMostBytes >> 10);
  if (std::ranges::count(text, '[') + std::ranges::count(text, '{') > kMostBrackets)
    return failure("the file may have {} brackets", kMostBrackets);
  yaml_parser_t parser;
  yaml_parser_initialize(&parser);
  const absl::Cleanup end = [&] { yaml_parser_delete(&parser); };
  yaml_parser_set_input_string(
      &parser, reinterpret_cast<const unsigned char*>(text.empty() ? "" : text.data()),
      text.size());
  const auto first = next_document(parser);
  const auto second = first ? next_document(parser) : nullptr;
  if (!second) return mistake_of(parser, text);
  const yaml_node_t* more = yaml_document_get_root_node(second.get());
  if (more && (more->type != YAML_SCALAR_NODE || more->data.scalar.length > 0)) {
    return failure("line {}: a second document starts here. Remove the ---",
                   second->start_mark.line + 1);
  }
  return YamlNode(first, 1);
}

// An empty document has no node.
YamlNode::YamlNode(std::shared_ptr<yaml_document_s> document, int index)
    : document_(std::move(document)), node_(yaml_document_get_node(document_.get(), index)) {
  static constexpr yaml_node_t kNothing{};
  if (!node_) node_ = &kNothing;
}

size_t YamlNode::line() const { return node_->start_mark.line + 1; }
bool YamlNode::is_map() const { return node_->type == YAML_MAPPING_NODE; }
bool YamlNode::is_list() const { return node_->type == YAML_SEQUENCE_NODE; }
bool YamlNode::has_tag() const { return node_->tag && node_->tag[0] == '!'; }

std::string_view YamlNode::text() const {
  if (node_->type != YAML_SCALAR_NODE) return {};
  return {reinterpret_cast<const char*>(node_->data.scalar.value), node_->data.scalar.length};
}

std::vector<YamlNode> YamlNode::items() const {
  std::vector<YamlNode> found;
  if (!is_list()) return found;
  const auto& items = node_->data.sequence.items;
  for (const int index : std::span(items.start, items.top)) found.push_back({document_, index});
  return found;
}

std::vector<std::pair<YamlNode, YamlNode>> YamlNode::entries() const {
  std::vector<std::pair<YamlNode, YamlNode>> found;
  if (!is_map()) return found;
  const auto& pairs = node_->data.mapping.pairs;
  for (const auto& [key, value] : std::span(pairs.start, pairs.top))
    found.emplace_back(YamlNode(document_, key), YamlNode(document_, value));
  return found;
}

}  // namespace epitaph
