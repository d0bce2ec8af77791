#include "server/alerts/settings.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "schema/text/text.h"
#include "server/alerts/yaml_document.h"
#include "server/query/compile.h"
#include "server/query/keys.h"
#include "server/store/migrations.h"
#include "server/store/sqlite.h"

namespace epitaph {
namespace {

using Names = std::vector<std::string>;
using Fields = std::map<std::string, YamlNode, std::less<>>;

constexpr size_t kMostDestinations = 100;
constexpr size_t kMostRoutes = 500;
constexpr const char* kShortForm = "webhook";
// In the order of Destination::Kind.
constexpr std::array kKinds = {"webhook", "slack", "sentry", "otlp"};
constexpr std::array kRouteKeys = {"to",           "query",        "events",       "spike_crashes",
                                   "spike_factor", "spike_window", "coverage_wait"};

std::set<EventType> default_events(Destination::Kind kind) {
  using enum EventType;
  if (kind == Destination::kSentry) return {kReport};
  std::set events = {kNewGroup, kRegression,      kFirstInService, kFirstInRelease,
                     kSpike,    kCoverageStopped, kCoverageResumed};
  if (kind == Destination::kOtlp) events.insert(kReport);
  return events;
}

bool is_name(std::string_view text) {
  static const RE2 pattern("[A-Za-z][A-Za-z0-9_.-]{0,39}");
  return RE2::FullMatch(text, pattern);
}

// A secret that has slipped into the place of a word must not reach the log.
std::string mention(std::string_view word) {
  static const RE2 pattern("[A-Za-z]?[a-z_. -]{1,23}[0-9]?");
  return RE2::FullMatch(word, pattern) ? fmt::format("'{}'", word) : "this";
}

// Keeps the first mistake, after which its results mean nothing.
class Parser {
 public:
  explicit Parser(Reader& empty_store) : empty_store_(empty_store) {}

  Result<AlertSettings> parse(const YamlNode& root) {
    for (const auto& [key, value] : root.entries()) {
      if (std::ranges::count(kRouteKeys, key.text()) || std::ranges::count(kKinds, key.text()))
        fail(key, "'{}' belongs to a route or a destination. Indent it under that", key.text());
    }
    const Fields file = fields(root, "the file", {"destinations", "routes"});
    const auto listed = file.find("destinations");
    const auto entries = unique_entries(listed == file.end() ? root : listed->second);
    if (listed == file.end() || entries.empty() || entries.size() > kMostDestinations) {
      fail(listed == file.end() ? root : listed->second,
           "'destinations:' needs 1 to {} names under it, each with a line such as 'slack: URL'",
           kMostDestinations);
    }
    for (const auto& [name, node] : entries) {
      if (!mistake_) settings_.destinations.push_back(destination(name, node));
    }
    if (const auto routes = file.find("routes"); routes == file.end()) {
      for (const Destination& to : settings_.destinations)
        settings_.routes.push_back({.destination = to, .events = default_events(to.kind)});
    } else if (routes->second.is_list()) {
      for (const YamlNode& node : routes->second.items()) {
        if (!mistake_) add_routes(node);
      }
    } else {
      fail(routes->second, "'routes' is a list. Start each route with a dash: '- to: NAME'");
    }
    for (const auto& [name, node] : entries) {
      const auto goes_there = [wanted = name.text()](const Route& route) {
        return route.destination.name == wanted;
      };
      if (std::ranges::none_of(settings_.routes, goes_there))
        fail(name, "no route leads here. Add '- to: {}' under 'routes', or remove it", name.text());
    }
    if (mistake_) return *mistake_;
    return std::move(settings_);
  }

 private:
  template <typename... Args>
  void fail(const YamlNode& node, fmt::format_string<Args...> format, Args&&... args) {
    if (mistake_) return;
    mistake_ =
        failure("line {}: {}", node.line(), fmt::format(format, std::forward<Args>(args)...));
  }

  // The index of the node's text among the choices.
  size_t choice(const YamlNode& node, std::string_view what, const Names& choices) {
    const std::string_view word = node.text();
    const auto found = std::ranges::find(choices, word);
    if (found != choices.end()) return found - choices.begin();
    const std::string meant = nearest(word, choices);
    fail(node, "{} is not {}. {}", mention(word), what,
         meant.empty() ? fmt::format("Use one of: {}", fmt::join(choices, ", "))
                       : fmt::format("Did you mean '{}'?", meant));
    return 0;
  }

  std::vector<std::pair<YamlNode, YamlNode>> unique_entries(const YamlNode& node) {
    auto entries = node.entries();
    std::map<std::string_view, size_t> lines;
    for (const auto& [key, value] : entries) {
      if (const auto [first, is_new] = lines.emplace(key.text(), key.line()); !is_new) {
        fail(key, "{} is also on line {}. Remove or rename one", mention(key.text()),
             first->second);
      }
    }
    return entries;
  }

  Fields fields(const YamlNode& node, std::string_view of, const Names& keys) {
    if (!node.is_map()) {
      fail(node,
           "{} needs lines of 'key: value', with a space after the colon and with these keys: {}",
           of, fmt::join(keys, ", "));
    }
    Fields found;
    for (const auto& [key, value] : unique_entries(node))
      found.emplace(keys[choice(key, fmt::format("a key of {}", of), keys)], value);
    return found;
  }

  std::string text(const YamlNode& node) {
    const std::string_view value = trimmed(node.text());
    if (node.has_tag() || node.is_list() || node.is_map()) {
      fail(node, "one piece of text belongs here. Put the value in quotes");
    } else if (value.empty()) {
      fail(node, "the value is missing. Give one, or remove the line");
    }
    return std::string(value);
  }

  std::string secret(const YamlNode& node) {
    static const RE2 variable(R"((?s)(.*?)\$\{(\w+)\})");
    const std::string written = text(node);
    re2::StringPiece rest = written;
    std::string value;
    for (std::string before, name; RE2::Consume(&rest, variable, &before, &name);) {
      const char* set = getenv(name.c_str());
      if (!set || !*set) fail(node, "the server's environment has no {}. Set it there", name);
      value += before + std::string(trimmed(set ? set : ""));
    }
    value += std::string(rest);
    if (for_terminal(value) != value) fail(node, "the value must be one line of plain text");
    return value;
  }

  // A list, or one item without its brackets.
  std::vector<YamlNode> list(const YamlNode& node) {
    if (node.is_list() && node.items().empty()) fail(node, "the list is empty. Name at least one");
    if (node.text().find(',') != std::string_view::npos)
      fail(node, "put a list in brackets, as in [a, b]");
    return node.is_list() ? node.items() : std::vector{node};
  }

  void number(const Fields& from, std::string_view key, auto& value) {
    const auto found = from.find(key);
    if (found == from.end()) return;
    constexpr double kMost = 1'000'000;
    double read = 0;
    const bool is_sound =
        absl::SimpleAtod(text(found->second), &read) && read >= 1 && read <= kMost;
    if (is_sound) value = read;
    if (!is_sound || value != read)
      fail(found->second, "'{}' takes a number from 1 to a million, such as 10", key);
  }

  void duration(const Fields& from, std::string_view key, int64_t least_us, int64_t& value) {
    const auto found = from.find(key);
    if (found == from.end()) return;
    const std::string written = text(found->second);
    value = written == "0" ? 0 : parse_duration(written).value_or(-1);
    if (value < least_us || value > kDayUs) {
      fail(found->second, "'{}' takes a time with its unit, from {}s to 24h, such as 10m", key,
           least_us / kSecondUs);
    }
  }

  Destination destination(const YamlNode& name, const YamlNode& node) {
    if (!is_name(name.text())) {
      fail(name,
           "a destination's name starts with a letter, and has up to 40 of A-Z a-z 0-9 _ . -");
    }
    Names keys(kKinds.begin(), kKinds.end());
    keys.insert(keys.end(), {"headers", "burst", "interval"});
    const Fields given = fields(node, "a destination", keys);
    Destination made{std::string(name.text())};
    const auto is_given = [&](const char* kind) { return given.contains(kind); };
    if (std::ranges::count_if(kKinds, is_given) != 1) {
      fail(name, "a destination needs exactly one of these, with its URL: {}",
           fmt::join(kKinds, ", "));
      return made;
    }
    const auto* kind = std::ranges::find_if(kKinds, is_given);
    made.kind = static_cast<Destination::Kind>(kind - kKinds.begin());
    set_url(given.at(*kind), made);
    if (given.contains("headers")) add_headers(given.at("headers"), made);
    number(given, "burst", made.burst);
    duration(given, "interval", 0, made.interval_us);
    return made;
  }

  void set_url(const YamlNode& node, Destination& made) {
    static const RE2 url(R"((https?://[^\s/?#]+[^\s?#]*?)/*(\?[^\s#]*)?)");
    static const RE2 dsn(R"((https?://)(\w+)(?::\w*)?@([^\s/@]+(?:/\S*)?)/(\w+)/?)");
    made.url = secret(node);
    std::string base;
    std::string rest;
    if (made.kind == Destination::kSentry) {
      std::string scheme;
      std::string key;
      if (!RE2::FullMatch(made.url, dsn, &scheme, &key, &base, &rest))
        return fail(node, "'sentry' takes the project's DSN, such as https://KEY@HOST/PROJECT");
      made.url = fmt::format("{}{}/api/{}/envelope/", scheme, base, rest);
      made.headers.push_back(fmt::format(
          "X-Sentry-Auth: Sentry sentry_version=7, sentry_client=epitaph/{}, sentry_key={}",
          EPITAPH_VERSION, key));
    } else if (!RE2::FullMatch(made.url, url, &base, &rest)) {
      fail(node, "a URL starts with http:// or https://, and has no space or #");
    } else if (made.kind == Destination::kOtlp) {
      made.url = base + (base.ends_with("/logs") ? "" : "/v1/logs") + rest;
    }
  }

  void add_headers(const YamlNode& node, Destination& made) {
    constexpr size_t kMostHeaders = 20;
    static const RE2 header(R"([A-Za-z][\w-]{0,79})");
    const auto entries = unique_entries(node);
    if (entries.empty() || entries.size() > kMostHeaders) {
      return fail(node, "'headers' needs 1 to {} lines of 'Name: value' under it, without dashes",
                  kMostHeaders);
    }
    for (const auto& [name, value] : entries) {
      if (!RE2::FullMatch(name.text(), header))
        fail(name, "a header's name has letters, digits and dashes, such as Authorization");
      if (lower_case(name.text()).starts_with("content-"))
        fail(name, "the server sets this header itself. Remove the line");
      made.headers.push_back(fmt::format("{}: {}", name.text(), secret(value)));
    }
  }

  // What a store holds today must not decide whether the server starts tomorrow.
  std::string query(const YamlNode& node) {
    std::string written = text(node);
    if (written.find("://") != std::string::npos && written.find('"') == std::string::npos) {
      fail(node, "a URL belongs under 'destinations'. To search for one, put it in double quotes");
    }
    // Both are sound as text, and would match nothing.
    if (written.starts_with("\u201C") || written.starts_with("\u2018"))
      fail(node, "those quotes are typographic. Put the query in straight ones: 'service:shop'");
    for (const QueryWord& word : split_query(written).words) {
      if (!word.key.empty() && word.value.text.find('|') != std::string::npos &&
          written[word.value_start] != '"') {
        fail(node, "write a list with commas, as in {}:a,b, or else quote the value", word.key);
      }
    }
    Search search({now_us(), "", 0});
    const Status sound = compile_query(empty_store_, written, search);
    if (sound) return written;
    for (const QueryWord& word : split_query(written).words) {
      if (sound.mistake && sound.mistake->start == word.start && !word.key.empty() &&
          !find_key(empty_store_, word.key)) {
        const std::string& meant = sound.mistake->suggestion;
        fail(node, "the query has no key '{0}'. {1}For an annotation, write query: '@{0}:...'",
             word.key, meant.empty() ? "" : fmt::format("Did you mean '{}'? ", meant));
      }
    }
    fail(node, "{}", sound.message);
    return written;
  }

  void add_routes(const YamlNode& node) {
    const Fields given = fields(node, "a route", {kRouteKeys.begin(), kRouteKeys.end()});
    Names names;
    for (const Destination& each : settings_.destinations) names.push_back(each.name);
    if (!given.contains("to"))
      return fail(node, "the route leads nowhere. Add 'to: {}' to it", names[0]);
    Route route;
    if (given.contains("query")) route.query = query(given.at("query"));
    if (given.contains("events")) {
      const Names events(kEventNames.begin(), &kEventNames[size_t(EventType::kSummary)]);
      for (const YamlNode& name : list(given.at("events")))
        route.events.insert(static_cast<EventType>(choice(name, "an event", events)));
    }
    number(given, "spike_crashes", route.spike_crashes);
    number(given, "spike_factor", route.spike_factor);
    duration(given, "spike_window", kSecondUs, route.spike_window_us);
    duration(given, "coverage_wait", 0, route.coverage_wait_us);
    for (const YamlNode& name : list(given.at("to"))) {
      if (settings_.routes.size() == kMostRoutes)
        return fail(node, "there may be {} routes, each with one destination", kMostRoutes);
      Route& added = settings_.routes.emplace_back(route);
      added.destination = settings_.destinations[choice(name, "a destination's name", names)];
      const Destination::Kind kind = added.destination.kind;
      if (added.events.empty()) added.events = default_events(kind);
      if (kind == Destination::kSlack && added.events.contains(EventType::kReport))
        fail(given.at("events"), "Slack cannot take every report. Remove 'report' from the list");
    }
  }

  Reader& empty_store_;
  AlertSettings settings_;
  std::optional<Error> mistake_;
};

}  // namespace

Result<AlertSettings> parse_alerts(std::string_view text) {
  const auto root = YamlNode::parse(text);
  if (!root) return root.error();
  const auto sql = sql::sqlite_in_memory();
  if (!sql) return sql.error();
  if (auto made = migrate(**sql, {}); !made) return made.error();
  Reader reader(**sql);
  return Parser(reader).parse(*root);
}

Result<> add_webhook(AlertSettings& settings, const std::string& url) {
  if (std::ranges::count(settings.destinations, kShortForm, &Destination::name)) {
    return failure("--webhook makes the destination '{}'. Give the file's another name",
                   kShortForm);
  }
  // Its receivers are promised one post for each new or regressed group.
  const Destination webhook{
      .name = kShortForm, .url = url, .unlimited = {EventType::kNewGroup, EventType::kRegression}};
  settings.destinations.push_back(webhook);
  settings.routes.push_back({.destination = webhook, .events = default_events(webhook.kind)});
  return {};
}

}  // namespace epitaph
