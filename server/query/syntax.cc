// Arranging a query's words as a tree.
#include "server/query/syntax.h"

#include <fmt/core.h>

namespace epitaph {
namespace {

class Parser {
 public:
  Parser(std::string_view query, ParsedQuery& parsed) : query_(query), parsed_(parsed) {}

  QueryNode parse() {
    if (parsed_.words.empty()) return {};
    QueryNode tree = any(0);
    if (next_ < parsed_.words.size())
      fail(parsed_.words[next_], "closes a bracket that is not open");
    return tree;
  }

 private:
  bool at(QueryWord::Type type) const {
    return !parsed_.mistake && next_ < parsed_.words.size() && parsed_.words[next_].type == type;
  }
  bool take(QueryWord::Type type) { return at(type) && ++next_; }
  bool at_operand() const {
    return at(QueryWord::kTerm) || at(QueryWord::kOpen) || at(QueryWord::kNot);
  }

  static QueryNode simplified(QueryNode node) {
    return node.parts.size() == 1 ? std::move(node.parts[0]) : std::move(node);
  }

  QueryNode any(int depth) {
    QueryNode node{QueryNode::kAny};
    do node.parts.push_back(all(depth));
    while (take(QueryWord::kOr));
    return simplified(std::move(node));
  }

  QueryNode all(int depth) {
    QueryNode node{QueryNode::kAll};
    do {
      QueryNode run;
      do run.parts.push_back(operand(depth));
      while (at_operand());
      node.parts.push_back(simplified(std::move(run)));
    } while (take(QueryWord::kAnd));
    return simplified(std::move(node));
  }

  QueryNode operand(int depth) {
    bool negated = false;
    while (take(QueryWord::kNot)) negated = !negated;
    if (!at_operand()) {
      const bool is_first = next_ == 0;
      fail(parsed_.words[next_ - !is_first],
           is_first ? "needs a term before it" : "needs a term after it");
      return {};
    }
    const QueryWord& word = parsed_.words[next_++];
    negated ^= word.negated;
    QueryNode node{QueryNode::kWord, word};
    node.word.negated = false;
    if (word.type == QueryWord::kOpen) {
      if (depth == kMaxQueryDepth) {
        fail(word, fmt::format("is inside {} brackets, which is the limit", kMaxQueryDepth));
        return {};
      }
      node = any(depth + 1);
      if (!take(QueryWord::kClose)) fail(word, "lacks its closing bracket");
    }
    if (node.type == QueryNode::kWord) node.word.negated ^= negated;
    if (node.type == QueryNode::kWord || !negated) return node;
    return {QueryNode::kNot, {}, {std::move(node)}};
  }

  void fail(const QueryWord& word, std::string_view why) {
    if (parsed_.mistake) return;
    parsed_.mistake = {fmt::format("'{}' {}; in quotes it would be text",
                                   query_.substr(word.start, word.end - word.start), why),
                       word.start, word.end};
  }

  std::string_view query_;
  ParsedQuery& parsed_;
  size_t next_ = 0;
};

}  // namespace

ParsedQuery parse_query(std::string_view query) {
  ParsedQuery parsed = split_query(query);
  if (!parsed.mistake) parsed.tree = Parser(query, parsed).parse();
  return parsed;
}

}  // namespace epitaph
