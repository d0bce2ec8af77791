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
  require(static_cast<bool>((*store)->write([&](Edit& edit) {
    const Field tenant = annotation_field(edit.intern(Field::kAnnotation, "tenant").term.code);
    const Term stack = edit.intern(Field::kStack, "0").term;
    edit.add_member(edit.intern(Field::kFunction, "ns::run").term, stack.code);
    ReportRecord record{.id = std::string(32, 'a'),
                        .time_us = now_us(),
                        .group = edit.add_group({.id = "abc", .title = "SIGSEGV"}).number,
                        .terms = {edit.intern(Field::kService, "a b").term, stack,
                                  edit.intern(tenant, "acme").term}};
    edit.add(record, "");
    // A second connection, for the readers, before the files go.
    require(static_cast<bool>((*store)->read([](Snapshot&) {})));
  })));
  std::filesystem::remove_all(directory);
  return std::move(*store);
}

void check(Snapshot& snapshot, const std::string& text) {
  v1::CompleteQueryRequest complete;
  complete.set_query(text);
  complete.set_cursor(text.size() * 2 / 3);
  v1::CompleteQueryResponse completed;
  require(static_cast<bool>(answer(snapshot, complete, completed)));
  require(completed.start() <= completed.end() && completed.end() <= text.size());
  const v1::QueryError& error = completed.error();
  require(error.start() <= error.end() && error.end() <= text.size());
  require(valid_utf8(error.message()) == error.message());

  v1::ListGroupsRequest list;
  list.set_query(text);
  v1::ListGroupsResponse listed;
  require(static_cast<bool>(answer(snapshot, list, listed)) != completed.has_error());

  const ParsedQuery quoted = parse_query("key:" + quoted_for_query(text));
  require(quoted.mistake || (quoted.words.size() == 1 && quoted.words[0].text == text));
}

}  // namespace
}  // namespace epitaph

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace epitaph;
  static const auto store = make_store();
  const std::string text = valid_utf8({data, size});
  require(static_cast<bool>(store->read([&](Snapshot& snapshot) { check(snapshot, text); })));
  return 0;
}
