// crashctl assign, ticket and note
#include <fmt/format.h>
#include <pwd.h>

#include "epitaph/v1/admin.pb.h"
#include "schema/base/files.h"
#include "schema/text/text.h"
#include "server/crashctl/commands.h"
#include "server/crashctl/output.h"
#include "server/crashctl/session.h"

namespace epitaph {
namespace {

constexpr size_t kMostInputBytes = 1 << 20;

// What follows the group, so that it needs no quotes.
std::string text_of(const Arguments& arguments) {
  return valid_utf8(
      fmt::format("{}", fmt::join(arguments.words.begin() + 1, arguments.words.end(), " ")));
}

void print_done(std::string_view done, const v1::Group& group) {
  print_line(fmt::format("{} {}: {}", done, group.id().substr(0, 8), group.title()));
}

using Field = std::string* (v1::UpdateGroupRequest::*)();

Result<> set_field(Session& session, const Arguments& arguments, Field field,
                   std::string_view name) {
  const std::string value = text_of(arguments);
  if (trimmed(value).empty() != arguments.clear)
    return failure("give either the {} or --clear", name);
  v1::UpdateGroupRequest request;
  request.set_id(valid_utf8(arguments.words[0]));
  *(request.*field)() = value;
  const auto response = session.ask<v1::UpdateGroupResponse>(request);
  if (!response) return response.error();
  print_done(fmt::format("{} the {} of", arguments.clear ? "Cleared" : "Set", name),
             response->group());
  return {};
}

Result<> delete_note(Session& session, const Arguments& arguments) {
  if (arguments.words.size() > 1) return failure("give either a text or --delete");
  v1::DeleteNoteRequest request;
  request.set_id(valid_utf8(arguments.words[0]));
  request.set_note(valid_utf8(arguments.note_to_delete));
  const auto response = session.ask<v1::DeleteNoteResponse>(request);
  if (!response) return response.error();
  print_done("Deleted a note of", response->group());
  return {};
}

std::string user_name() {
  const passwd* user = getpwuid(getuid());
  return user ? user->pw_name : "";
}

}  // namespace

Result<> assign_group(Session& session, const Arguments& arguments) {
  return set_field(session, arguments, &v1::UpdateGroupRequest::mutable_owner, "owner");
}

Result<> link_ticket(Session& session, const Arguments& arguments) {
  return set_field(session, arguments, &v1::UpdateGroupRequest::mutable_ticket, "ticket");
}

Result<> change_notes(Session& session, const Arguments& arguments) {
  if (!arguments.note_to_delete.empty()) return delete_note(session, arguments);
  if (arguments.words.size() == 1)
    return failure("give the note's text; `crashctl group` shows the notes");
  v1::AddNoteRequest request;
  request.set_id(valid_utf8(arguments.words[0]));
  request.set_author(valid_utf8(arguments.author.empty() ? user_name() : arguments.author));
  request.set_text(text_of(arguments));
  if (request.text() == "-") {
    const auto input = read_all(STDIN_FILENO, kMostInputBytes);
    if (!input) return input.error();
    request.set_text(valid_utf8(*input));
  }
  const auto response = session.ask<v1::AddNoteResponse>(request);
  if (!response) return response.error();
  print_done(fmt::format("Added note {} to", response->note().id()), response->group());
  return {};
}

}  // namespace epitaph
