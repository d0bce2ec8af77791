// Takes any text through parsing, compiling, selecting and completing, on a small real store.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "schema/text/text.h"
#include "server/query/answers.h"
#include "server/query/syntax.h"
#include "server/store/sqlite.h"
#include "server/store/store.h"

namespace epitaph {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

std::unique_ptr<Store> make_store() {
  std::string directory = std::filesystem::temp_directory_path() / "fuzz-query-XXXXXX";
  require(mkdtemp(directory.data()) != nullptr);
  auto store = Store::open(sql::sqlite_connector(directory + "/reports.db"));
  require(static_cast<bool>(store));
  require(static_cast<bool>((*store)->write([&](Writer& writer) {
    NewReport report{{.id = std::string(32, 'a'),
                      .time_us = now_us(),
                      .group = writer.add_group({.id = "abc", .title = "SIGSEGV"}).id,
                      .stack = "0",
                      .fields = {"a b"},
                      .annotations = {{"tenant", "acme"}}},
                     {{"ns::run"}},
                     {},
                     "body"};
    writer.add_reports(std::array{&report});
    // A second connection, for the readers, before the files go.
    require(static_cast<bool>((*store)->read([](Reader&) {})));
  })));
  std::filesystem::remove_all(directory);
  return std::move(*store);
}

void check(Reader& reader, const std::string& text) {
  v1::CompleteQueryRequest complete;
  complete.set_query(text);
  complete.set_cursor(text.size() * 2 / 3);
  v1::CompleteQueryResponse completed;
  require(static_cast<bool>(answer(reader, complete, completed)));
  require(completed.start() <= completed.end() && completed.end() <= text.size());
  const v1::QueryError& error = completed.error();
  require(error.start() <= error.end() && error.end() <= text.size());
  require(valid_utf8(error.message()) == error.message());

  v1::ListGroupsRequest list;
  list.set_query(text);
  v1::ListGroupsResponse listed;
  require(static_cast<bool>(answer(reader, list, listed)) != completed.has_error());

  const ParsedQuery quoted = parse_query("key:" + quoted_for_query(text));
  require(quoted.mistake || (quoted.words.size() == 1 && quoted.words[0].value.text == text));
}

}  // namespace
}  // namespace epitaph

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace epitaph;
  static const auto store = make_store();
  const std::string text = valid_utf8({data, size});
  require(static_cast<bool>(store->read([&](Reader& reader) { check(reader, text); })));
  return 0;
}
