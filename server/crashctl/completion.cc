#include "server/crashctl/completion.h"

#include "epitaph/v1/query.pb.h"
#include "schema/text/text.h"
#include "server/crashctl/session.h"

namespace epitaph {
namespace {

// Candidates come from reports, so each script has its shell quote them. Bash breaks words at
// colons, and replaces only what follows the last.
constexpr std::string_view kBash = R"sh(_crashctl() {
  local line=${COMP_LINE:0:COMP_POINT} words candidate
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  local word=${words[-1]} kept=
  [[ $word == *:* && $COMP_WORDBREAKS == *:* ]] && kept=${word%:*}:
  COMPREPLY=()
  while IFS= read -r candidate; do
    [[ $candidate == "$kept"* ]] && COMPREPLY+=("$(printf %q "${candidate:${#kept}}")")
  done < <("$1" complete -- "${words[@]:1}" 2>/dev/null)
  [[ ${COMPREPLY[0]-} == *: ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -o default -F _crashctl crashctl
)sh";

constexpr std::string_view kZsh = R"sh(#compdef crashctl
_crashctl() {
  local -a found=(${(f)"$(${words[1]} complete -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  (( $#found )) || { _files; return }
  compadd -U -S '' -- ${(M)found:#*:}
  compadd -U -- ${found:#*:}
}
if [[ $funcstack[1] == _crashctl ]]; then _crashctl "$@"; else compdef _crashctl crashctl; fi
)sh";

constexpr std::string_view kFish = R"sh(function __crashctl_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    $words[1] complete -- $words[2..] "$word" 2>/dev/null
end
complete -c crashctl -f -a '(__crashctl_complete)'
complete -c crashctl -F -n '__fish_seen_subcommand_from import show upload regroup export'
)sh";

}  // namespace

std::string_view completion_script(std::string_view shell) {
  return shell == "zsh" ? kZsh : shell == "fish" ? kFish : kBash;
}

std::vector<std::string> complete_operand(Session& session, Operands operands,
                                          const std::string& word) {
  std::vector<std::string> candidates;
  if (operands == Operands::kReports) {
    if (word.find_first_not_of("0123456789abcdef") != word.npos) return {};
    v1::ListReportsRequest request;
    request.set_query(word.empty() ? "" : "id:" + word);
    request.set_limit(20);
    if (const auto page = session.ask<v1::ListReportsResponse>(request)) {
      for (const v1::ReportSummary& report : page->reports()) candidates.push_back(report.id());
    }
  } else if (operands != Operands::kOther) {
    const std::string key = operands == Operands::kGroups ? "group:" : "";
    v1::CompleteQueryRequest request;
    request.set_query(key + valid_utf8(word));
    if (const auto response = session.ask<v1::CompleteQueryResponse>(request)) {
      const std::string kept = request.query().substr(0, response->start());
      for (const auto& completion : response->completions()) {
        candidates.push_back((kept + completion.text()).erase(0, key.size()));
      }
    }
  }
  return candidates;
}

}  // namespace epitaph
