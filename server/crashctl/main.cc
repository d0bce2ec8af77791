// crashctl's command line.
#include <CLI/CLI.hpp>
#include <map>

#include "server/crashctl/commands.h"
#include "server/crashctl/completion.h"
#include "server/crashctl/output.h"
#include "server/crashctl/session.h"

namespace epitaph {
namespace {

// Put before a query's "-host:canary*", which would otherwise be taken for flags.
constexpr char kNotAFlag = '\1';

constexpr const char* kExamples = R"(Examples:
  crashctl list service:checkout since:24h -host:'canary*'
  crashctl show --last
  crashctl groups state:unresolved since:7d
  crashctl fleet service:checkout
  crashctl import /var/log/hs_err_pid*.log

With no server named, crashctl reads the local database in EPITAPH_DIR.
)";

constexpr const char* kQueryHelp = R"(
A query is made of KEY:VALUE terms and free text. All must match; '-' negates, '*' is a wildcard.
OR, AND, NOT and brackets combine terms, and service:a,b means either.
Keys: service release host signal kind jvm frame module since until before group state title
      first_release owner cause message exception thread gc arch cpu os kernel pod namespace node
      source id pid, and any annotation's key. is:new finds new groups.
)";

constexpr const char* kFleetHelp = R"(
The keys service, release, namespace, host, pod and node choose handlers and their crashes. Free text
is looked for in the first three. Any other key of `crashctl list` chooses among the crashes. Rates
are those of the last 24 hours, unless since or until says otherwise.
)";

class CommandLine {
 public:
  CommandLine() {
    app_.footer(kExamples);
    app_.set_version_flag("--version", "crashctl " EPITAPH_VERSION);
    app_.require_subcommand(0, 1)->fallthrough();
    declare_connection();
    declare_reading();
    declare_changing();
    declare_handing_over();
    declare_files();
    auto* script = add(app_, "completion", "Print a shell's completion script", nullptr,
                       "source <(crashctl completion bash)");
    script->add_option("SHELL", shell_)->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
  }

  // Returns the exit status.
  int run(std::vector<std::string> words) {
    if (words.size() > 2 && words[0] == "complete" && words[1] == "--") {
      for (const std::string& candidate : complete({words.begin() + 2, words.end()}))
        print_line(candidate);
      return 0;
    }
    try {
      parse(std::move(words));
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      warn(std::string(error.what()) + "; see --help");
      return 2;
    }
    if (!shell_.empty())
      return std::fputs(std::string(completion_script(shell_)).c_str(), stdout) < 0;
    const Command command = commands_[innermost()].command;
    if (!command) {
      std::fputs(app_.help().c_str(), stderr);
      return 2;
    }
    Session session(options_);
    const Result<> result = command(session, arguments_);
    if (!result) warn(result.error().message);
    return result ? 0 : 1;
  }

 private:
  using Command = Result<> (*)(Session&, const Arguments&);
  struct Entry {
    Command command = nullptr;
    Operands operands = Operands::kOther;
  };

  void declare_connection() {
    const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
      return app_.add_option(name, value, help)->type_name(type);
    };
    ChannelSettings& channel = options_.channel;
    add("--server", channel.servers, "HOST:PORT", "The server (EPITAPH_SERVER)");
    add("--dir", options_.directory, "DIR", "Use no server, but this state directory (EPITAPH_DIR)")
        ->each([&channel](const auto&) { channel.servers.clear(); });
    add("--db", options_.database, "FILE", "Use no server, but this SQLite database");
    add("--token", channel.token, "TOKEN", "The bearer token (EPITAPH_TOKEN)");
    add("--token-file", channel.token_file, "FILE", "A file that holds it (EPITAPH_TOKEN_FILE)")
        ->each([&channel](const auto&) { channel.token.clear(); });
    add("--tls-ca", channel.tls_ca, "FILE", "The CA to trust (EPITAPH_TLS_CA)");
    add("--tls-cert", channel.tls_cert, "FILE", "A client certificate (EPITAPH_TLS_CERT)");
    add("--tls-key", channel.tls_key, "FILE", "Its key (EPITAPH_TLS_KEY)");
  }

  void declare_reading() {
    Arguments& to = arguments_;
    auto* list = add(app_, "list", "List reports, newest first", list_reports,
                     "crashctl list signal:SIGSEGV 'frame:*rocksdb*' since:yesterday\n"
                     "  crashctl list --follow service:checkout");
    list->add_flag("-f,--follow", to.follow, "Go on to print reports as they arrive");
    auto* show = add(app_, "show", "Show one report", show_report,
                     "crashctl show 3fa9c2\n  crashctl show --last service:checkout\n"
                     "  crashctl show 3fa9c2 --attachment hs_err >hs_err.log\n"
                     "  crashctl show hs_err_pid4242.log --json");
    take(show, "ID", "The start of a report's or a group's id, or a file", Operands::kReports);
    show->add_flag("--last", to.last, "The newest report, or the newest that matches a query");
    show->add_flag("--all-threads", to.all_threads, "Print every thread's stack");
    show->add_option("--attachment", to.attachment, "Print this attachment alone")
        ->type_name("NAME");
    auto* groups = add(app_, "groups", "Rank the groups of the matching reports", list_groups,
                       "crashctl groups since:24h\n  crashctl groups state:regressed --sort last");
    groups->add_option("--sort", to.sort, "By count, by hosts, or by when last or first seen")
        ->check(CLI::IsMember({"count", "hosts", "last", "first"}));
    auto* group = add(app_, "group", "Show one group, and what sets it apart", show_group,
                      "crashctl group 7c1e44d0\n  crashctl group 7c1e44d0 since:7d");
    take(group, "GROUP", "The start of its id, and then any query", Operands::kGroups)->required();
    auto* stats = add(app_, "stats", "Count crashes over time and by field", show_stats,
                      "crashctl stats since:7d\n  crashctl stats service:checkout --by jvm,tenant");
    stats->add_option("--by", to.by, "The keys to count by")
        ->type_name("KEY,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    stats->add_option("--top", to.top, "Values for each key (default: 5)")
        ->check(CLI::Range(1, 1000).description(""));
    for (auto* command : {list, groups, stats}) take_query(command);
    auto* fleet = add(app_, "fleet", "Show what handlers watch, and each release's rate of crashes",
                      show_fleet,
                      "crashctl fleet\n  crashctl fleet service:checkout since:7d\n"
                      "  crashctl fleet namespace:shop kind:oom_killed --json");
    fleet->footer(fleet->get_footer() + kFleetHelp);
    take(fleet, "QUERY", "Which handlers and crashes; see below", Operands::kQuery);
    fleet->add_option("-n,--limit", to.handlers, "The most handlers (default: 20; 0 for all)");
    for (auto* command : {list, show, groups, group, stats, fleet})
      command->add_flag("--json", to.json, "Print JSON");
    for (auto* command : {list, groups}) {
      command->add_option("-n,--limit", to.limit, "The most rows (default: 100; 0 for all)");
    }
  }

  void declare_changing() {
    Arguments& to = arguments_;
    auto* resolve = add(app_, "resolve", "Mark groups as fixed", resolve_groups,
                        "crashctl resolve 7c1e44d0 --release 2.4.1");
    resolve->add_option("--release", to.release,
                        "The release with the fix: older ones may still crash");
    auto* ignore =
        add(app_, "ignore", "Mark groups as of no interest, for good or until a time",
            ignore_groups, "crashctl ignore 7c1e44d0\n  crashctl ignore 7c1e44d0 --until 3d");
    ignore->add_option("--until", to.until, "When they open again: 4h, tomorrow, 2025-11-19")
        ->type_name("TIME");
    for (auto* command : {resolve, ignore,
                          add(app_, "reopen", "Mark groups as open again", reopen_groups,
                              "crashctl reopen 7c1e44d0")}) {
      take(command, "GROUP", "The start of each group's id", Operands::kGroups)->required();
    }
    auto* remove =
        add(app_, "delete", "Delete reports, and their share of all counts", delete_reports,
            "crashctl delete 3fa9c2d1\n  crashctl delete tenant:acme --yes");
    take_query(remove)->required();
    remove->add_flag("-y,--yes", to.yes, "Do not ask");
    add(app_, "rules", "Print the grouping rules", print_rules, "crashctl rules >my.rules")
        ->add_flag("--built-in", to.built_in, "The built-in ones, which also explain the syntax");
    add(app_, "regroup", "Group the stored reports again", regroup,
        "crashctl regroup --rules my.rules")
        ->add_option("--rules", to.rules, "First replace the custom rules with this file")
        ->type_name("FILE");
  }

  void declare_handing_over() {
    Arguments& to = arguments_;
    auto* note = add(app_, "note", "Add a note to a group, or delete one", change_notes,
                     "crashctl note 7c1e44d0 'Rolled back to 2.4.0; the vendor has the report'\n"
                     "  crashctl note 7c1e44d0 - <findings.txt\n"
                     "  crashctl note 7c1e44d0 --delete 51b0e6f2");
    take(note, "GROUP", "The start of its id, and then the text, or - for standard input",
         Operands::kGroups)
        ->required();
    note->add_option("--author", to.author, "Who wrote it (default: your user name)")
        ->type_name("NAME");
    note->add_option("--delete", to.note_to_delete, "Delete the note with this id")
        ->type_name("NOTE");
    auto* assign = add(app_, "assign", "Give a group an owner", assign_group,
                       "crashctl assign 7c1e44d0 payments-team");
    take(assign, "GROUP", "The start of its id, and then the owner", Operands::kGroups)->required();
    auto* ticket = add(app_, "ticket", "Link a group to its ticket", link_ticket,
                       "crashctl ticket 7c1e44d0 https://tracker.example.com/PAY-142");
    take(ticket, "GROUP", "The start of its id, and then the URL", Operands::kGroups)->required();
    for (auto* command : {assign, ticket})
      command->add_flag("--clear", to.clear, "Leave it with none");
  }

  void declare_files() {
    Arguments& to = arguments_;
    auto* import = add(app_, "import", "Take in hs_err logs and report files", import_files,
                       "crashctl import /var/log/crashes\n"
                       "  kubectl logs -p checkout-0 | crashctl import --service checkout -");
    take(import, "PATH", "Files, directories to search, or - for standard input")->required();
    import->add_option("--service", to.service, "Label them with this service");
    import->add_option("--release", to.release, "Label them with this release");
    auto* save =
        add(app_, "export", "Write reports as JSON lines, or as report files", export_reports,
            "crashctl export since:7d | jq .title\n  crashctl export group:7c1e44d0 --output bug/");
    take_query(save);
    save->add_option("-o,--output", to.output, "Write files that import takes")->type_name("DIR");
    const char* example = "crashctl symbols upload build/libstore.so.debug";
    auto* symbols = add(app_, "symbols", "Manage the server's debug files", nullptr, example);
    auto* upload = add(*symbols, "upload", "Store debug files, and symbolize earlier reports",
                       upload_symbols, example);
    take(upload, "PATH", "Unstripped programs and libraries, or their debug files")->required();
    add(*symbols, "list", "List the debug files", list_symbols, "crashctl symbols list")
        ->add_flag("--json", to.json, "Print JSON");
    auto* remove = add(*symbols, "delete", "Delete debug files; reports keep their symbols",
                       delete_symbols, "crashctl symbols delete 9f2c41d7");
    take(remove, "BUILD_ID", "The start of each file's build id")->required();
  }

  CLI::App* add(CLI::App& parent, const char* name, const char* help, Command command,
                const std::string& examples) {
    CLI::App* added = parent.add_subcommand(name, help);
    added->footer("Examples:\n  " + examples + "\n");
    commands_[added] = {command};
    return added;
  }

  CLI::Option* take(CLI::App* command, const std::string& name, const char* help,
                    Operands operands = Operands::kOther) {
    commands_[command].operands = operands;
    return command->add_option(name, arguments_.words, help)->type_name("");
  }

  CLI::Option* take_query(CLI::App* command) {
    command->footer(command->get_footer() + kQueryHelp);
    return take(command, "QUERY", "Which reports; see below", Operands::kQuery);
  }

  void parse(std::vector<std::string> words) {
    for (size_t i = 1; i < words.size(); ++i) {
      std::string& word = words[i];
      const bool is_limit =
          word.starts_with("-n") && word.find_first_not_of("0123456789", 2) == word.npos;
      const bool negates =
          word == "-(" || (word.size() > 2 && word[0] == '-' && word[1] != '-' && !is_limit);
      // CLI11 would also split "[a,b]" into a list.
      const bool is_value = words[i - 1].starts_with("--") && takes_value(words[i - 1]);
      if (!is_value && (negates || word.starts_with('['))) word.insert(0, 1, kNotAFlag);
    }
    std::ranges::reverse(words);
    app_.parse(words);
    for (std::string& word : arguments_.words) word.erase(0, word.starts_with(kNotAFlag));
  }

  bool takes_value(const std::string& flag) const {
    const auto has_it = [&](const CLI::App* command) {
      const CLI::Option* option = command->get_option_no_throw(flag);
      return option && option->get_items_expected_min() > 0;
    };
    return has_it(&app_) ||
           std::ranges::any_of(commands_, [&](auto& entry) { return has_it(entry.first); });
  }

  const CLI::App* innermost() const {
    const CLI::App* command = &app_;
    while (!command->get_subcommands().empty()) command = command->get_subcommands().front();
    return command;
  }

  std::vector<std::string> complete(std::vector<std::string> words) {
    const std::string word = words.back();
    words.pop_back();
    if (!words.empty() && words.back().starts_with('-') && takes_value(words.back())) return {};
    try {
      parse(words);
    } catch (const CLI::RequiredError&) {  // NOLINT(bugprone-empty-catch): the line is unfinished
    } catch (const CLI::ParseError&) {
      return {};
    }
    const CLI::App* command = innermost();
    std::vector<std::string> names;
    if (word.starts_with("--")) {
      for (const CLI::App* owner = command; owner; owner = owner->get_parent()) {
        for (const CLI::Option* option : owner->get_options()) names.push_back(option->get_name());
      }
    } else if (command->get_name() == "completion") {
      names = {"bash", "zsh", "fish"};
    } else if (commands_[command].command) {
      Session session(options_);
      return complete_operand(session, commands_[command].operands, word);
    } else {
      for (const CLI::App* inner : command->get_subcommands({})) names.push_back(inner->get_name());
    }
    std::erase_if(names, [&](const std::string& name) { return !name.starts_with(word); });
    return names;
  }

  CLI::App app_{"Reads and manages Epitaph's crash reports.", "crashctl"};
  SessionOptions options_{ChannelSettings::from_environment()};
  Arguments arguments_;
  std::string shell_;
  std::map<const CLI::App*, Entry> commands_;
};

}  // namespace
}  // namespace epitaph

int main(int argc, char** argv) {
  const int status = epitaph::CommandLine().run({argv + 1, argv + argc});
  if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return status;
  epitaph::warn("cannot write the output");
  return 1;
}
