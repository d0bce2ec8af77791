#include "schema/signature/rules.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "schema/signature/frames.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMaxRulesBytes = 64 << 10;
constexpr size_t kMaxNameBytes = 2048;
constexpr size_t kRememberedBytes = 8 << 20;

enum class Action { kKeep, kShow, kSkip, kRename, kEntry, kCut, kLabel };
enum class Subject { kFunction, kModule, kMessage };
constexpr std::array<std::string_view, 7> kActions = {"keep",  "show", "skip", "rename",
                                                      "entry", "cut",  "label"};
constexpr std::array<std::string_view, 3> kSubjects = {"function", "module", "message"};

struct Rule {
  Action action;
  Subject subject;
  std::unique_ptr<RE2> pattern;
  std::string text;
};

// Removes the first word, and returns its index among the names, or their count.
template <size_t N>
size_t take_word(std::string_view& line, const std::array<std::string_view, N>& names) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line = trimmed(line.substr(word.size()));
  return std::ranges::find(names, lower_case(word)) - names.begin();
}

Result<Rule> parse_rule(std::string_view line) {
  const size_t action = take_word(line, kActions);
  if (action == kActions.size()) {
    return failure("a rule starts with rename, skip, show, keep, entry, cut or label");
  }
  const size_t subject = take_word(line, kSubjects);
  Rule rule{static_cast<Action>(action), static_cast<Subject>(subject)};
  const bool is_label = rule.action == Action::kLabel;
  if (subject == kSubjects.size() || is_label != (rule.subject == Subject::kMessage)) {
    return failure("{} is followed by {}", kActions[action],
                   is_label ? "message" : "function or module");
  }
  if (is_label || rule.action == Action::kRename) {
    const size_t arrow = line.rfind(" =>");
    if (arrow == line.npos) return failure("{} needs PATTERN => TEXT", kActions[action]);
    rule.text = trimmed(line.substr(arrow + 3));
    line = trimmed(line.substr(0, arrow));
  }
  if (line.empty()) return failure("the pattern is missing");
  rule.pattern = std::make_unique<RE2>(line, RE2::Quiet);
  std::string mistake = rule.pattern->error();
  if (!rule.pattern->ok() || !rule.pattern->CheckRewriteString(rule.text, &mistake)) {
    return Error{mistake};
  }
  return rule;
}

Result<std::vector<Rule>> parse_lines(std::string_view text) {
  std::vector<Rule> rules;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(take_line(text));
    if (line.empty() || line.starts_with('#')) continue;
    auto rule = parse_rule(line);
    if (!rule) return failure("line {} of the rules: {}", number, rule.error().message);
    rules.push_back(*std::move(rule));
  }
  return rules;
}

Verdict decide(const std::vector<Rule>& rules, std::string_view function, std::string_view module) {
  Verdict verdict{bare_function(function), std::string(module)};
  const auto name = [&](const Rule& rule) -> std::string& {
    return rule.subject == Subject::kModule ? verdict.module : verdict.function;
  };
  for (const Rule& rule : rules) {
    if (rule.action != Action::kRename || name(rule).empty()) continue;
    RE2::GlobalReplace(&name(rule), *rule.pattern, rule.text);
    name(rule) = shortened(name(rule), kMaxNameBytes);
  }
  bool decided = false;
  for (const Rule& rule : rules) {
    const bool wanted = rule.action == Action::kEntry || rule.action == Action::kCut ||
                        (!decided && rule.action <= Action::kSkip);
    if (!wanted || name(rule).empty() || !RE2::PartialMatch(name(rule), *rule.pattern)) continue;
    if (rule.action == Action::kEntry) {
      verdict.entry = true;
    } else if (rule.action == Action::kCut) {
      verdict.cut = true;
    } else {
      verdict.role = static_cast<Verdict::Role>(rule.action);
      decided = true;
    }
  }
  return verdict;
}

}  // namespace

std::string_view built_in_rules() {
  return
#include "built_in_rules.inc"
      ;
}

std::string bare_function(std::string_view function) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  constexpr std::string_view kOperator = "operator";
  std::string name;
  int depth = 0;
  for (std::string_view rest = without_parameters(function); !rest.empty();) {
    size_t step = 1;
    const char c = rest[0];
    if (rest.starts_with(kAnonymous)) {
      step = kAnonymous.size();
    } else if (depth == 0 && rest.starts_with(kOperator) && (name.empty() || name.back() == ':')) {
      // Its brackets and spaces are its name.
      const bool is_call = rest.substr(kOperator.size()).starts_with("()");
      step = is_call ? kOperator.size() + 2 : std::min(rest.find('('), rest.size());
      name += rest.substr(0, step);
    } else if (c == '(' || (c == '<' && (depth > 0 || !(name.empty() || name.back() == '.')))) {
      ++depth;  // but not at Java's <init> or Rust's <T as Trait>
    } else if (depth > 0) {
      depth -= c == '>' || c == ')';
    } else if (rest.starts_with(" const")) {
      step = 6;
    } else if (c == ' ' && !name.starts_with('<') && function.find('<') != function.npos) {
      name.clear();  // that was the return type of a template
    } else {
      name += c;
    }
    rest.remove_prefix(step);
  }
  return name.empty() ? std::string(function) : name;
}

struct Rules::Content {
  // Compiling the built-in rules takes milliseconds, and a report without frames needs none.
  const std::vector<Rule>& all() {
    std::call_once(completed, [this] {
      std::ranges::move(*parse_lines(built_in_rules()), std::back_inserter(rules));
    });
    return rules;
  }

  std::vector<Rule> rules;
  std::once_flag completed;
  std::mutex mutex;
  std::unordered_map<std::string, std::shared_ptr<const Verdict>> verdicts;
  size_t remembered_bytes = 0;
};

Rules::Rules() : content_(std::make_unique<Content>()) {}
Rules::~Rules() = default;

Result<std::shared_ptr<const Rules>> Rules::parse(std::string_view custom) {
  if (custom.size() > kMaxRulesBytes) return failure("rules may take up to 64 KiB");
  if (custom.starts_with("\xEF\xBB\xBF")) custom.remove_prefix(3);
  std::string plain(custom);
  RE2::GlobalReplace(&plain, "\r\n?", "\n");
  RE2::GlobalReplace(&plain, "\u00A0", " ");
  auto parsed = parse_lines(plain);
  if (!parsed) return parsed.error();
  std::shared_ptr<const Rules> rules(new Rules);
  rules->content_->rules = *std::move(parsed);
  return rules;
}

const Rules& Rules::built_in() {
  static const Rules rules;
  return rules;
}

std::shared_ptr<const Verdict> Rules::judge(std::string_view function,
                                            std::string_view module) const {
  std::string key(module);
  (key += '/') += function;
  std::unique_lock lock(content_->mutex);
  if (const auto known = content_->verdicts.find(key); known != content_->verdicts.end()) {
    return known->second;
  }
  lock.unlock();
  auto verdict = std::make_shared<const Verdict>(decide(
      content_->all(), shortened(function, 8 * kMaxNameBytes), shortened(module, kMaxNameBytes)));
  lock.lock();
  content_->remembered_bytes += 2 * key.size() + 2 * sizeof(Verdict);
  if (content_->remembered_bytes > kRememberedBytes) {
    content_->verdicts.clear();
    content_->remembered_bytes = 0;
  } else {
    content_->verdicts.emplace(std::move(key), verdict);
  }
  return verdict;
}

std::string Rules::label(std::string_view message) const {
  if (message.empty()) return "";
  for (const Rule& rule : content_->all()) {
    std::string label;
    if (rule.action == Action::kLabel && RE2::Extract(message, *rule.pattern, rule.text, &label)) {
      return shortened(label, kMaxNameBytes);
    }
  }
  return "";
}

}  // namespace epitaph
