// A YAML file as a tree whose nodes know their lines.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/base/result.h"

struct yaml_document_s;
struct yaml_node_s;

namespace epitaph {

// It keeps its document alive. An alias can make the tree endless.
class YamlNode {
 public:
  // The error starts with the line, and repeats nothing of the text.
  static Result<YamlNode> parse(std::string_view text);

  size_t line() const;
  bool is_map() const;
  bool is_list() const;
  // Whether it starts with "!word", which is then no part of its text.
  bool has_tag() const;

  // Each is empty for a node of another kind.
  std::string_view text() const;
  std::vector<YamlNode> items() const;
  std::vector<std::pair<YamlNode, YamlNode>> entries() const;

 private:
  YamlNode(std::shared_ptr<yaml_document_s> document, int index);

  std::shared_ptr<yaml_document_s> document_;
  const yaml_node_s* node_;
};

}  // namespace epitaph
