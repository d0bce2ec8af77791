// The calls that change one group: its state, its owner, its ticket and its notes.
#include <re2/re2.h>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/admin/admin.h"
#include "server/admin/transactions.h"
#include "server/query/answers.h"
#include "server/query/compile.h"

namespace epitaph {
namespace {

constexpr size_t kMostNotes = 200;
constexpr size_t kMaxNoteBytes = 16 << 10;

// Gives `change` the request's group, and answers with the group as that leaves it.
Status change_group(Store& store, const auto& request, auto& response,
                    const std::function<Status(Writer&, GroupRecord)>& change) {
  return writing(store, [&](Writer& writer) -> Status {
    response.Clear();
    GroupRecord found;
    if (Status known = find_group(writer, request.id(), found); !known) return known;
    const GroupRecord* group = writer.group(found.id);
    if (!group) {
      writer.fail({"the group was removed meanwhile", EAGAIN});
      return {};
    }
    if (Status changed = change(writer, *group); !changed) return changed;
    describe_group(writer, *group, *response.mutable_group());
    // Last, since any step before may have waited for a lock.
    if (request.deadline_us() != 0 && now_us() > request.deadline_us()) {
      writer.fail({"the change was not made, since its deadline had passed", ETIMEDOUT});
    }
    return {};
  });
}

Status end_of_ignoring(const v1::SetGroupStateRequest& request, int64_t& until_us) {
  if (trimmed(request.until()).empty()) return {};
  if (request.state() != v1::Group::IGNORED)
    return Status::invalid("only ignoring lasts until a time");
  const QueryClock clock = clock_of(request);
  const std::string typed = shortened(request.until(), 100);
  const auto period = parse_future_time(request.until(), clock);
  if (!period) {
    return Status::invalid(fmt::format(
        "'{}' is no time like 4h, 7d, tomorrow, 2025-11-19 or \"2025-11-19 10:58\"", typed));
  }
  if (period->is_local && !clock.is_zone_known) {
    return Status::invalid(
        "the server does not know your time zone; give an offset, as in 2025-11-19T00:00+01:00");
  }
  if (period->start_us <= clock.now_us) {
    return Status::invalid(
        fmt::format("'{}' has passed: it means {}", typed, rfc3339(period->start_us)));
  }
  until_us = period->start_us;
  return {};
}

// Without a byte order mark, the space around it and the CR of each line end.
std::string note_text(std::string_view typed) {
  if (typed.starts_with("\uFEFF")) typed.remove_prefix(3);
  std::string text;
  for (typed = trimmed(typed); !typed.empty();) {
    text += take_line(typed);
    if (!typed.empty()) text += '\n';
  }
  return text;
}

}  // namespace

Status Admin::run(const v1::SetGroupStateRequest& request, v1::SetGroupStateResponse& response) {
  const auto state = request.state();
  if (state != v1::Group::OPEN && state != v1::Group::RESOLVED && state != v1::Group::IGNORED) {
    return Status::invalid("the state must be OPEN, RESOLVED or IGNORED");
  }
  if (!is_plain_name(request.release()))
    return Status::invalid("that is not the name of a release");
  int64_t until_us = 0;
  if (Status sound = end_of_ignoring(request, until_us); !sound) return sound;
  return change_group(store_, request, response, [&](Writer& writer, GroupRecord group) -> Status {
    group.state = static_cast<GroupState>(state);
    group.state_time_us = now_us();
    group.resolved_in = state == v1::Group::RESOLVED ? trimmed(request.release()) : "";
    group.ignored_until_us = until_us;
    writer.set_group_state(group);
    return {};
  });
}

Status Admin::run(const v1::UpdateGroupRequest& request, v1::UpdateGroupResponse& response) {
  static const RE2 kLink(R"((?i)https?://[^\s/]\S*)");
  const std::string owner(trimmed(request.owner()));
  const std::string ticket(trimmed(request.ticket()));
  if (!is_plain_name(owner) || !is_plain_name(ticket)) {
    return Status::invalid(
        fmt::format("an owner or a ticket is one line of up to {} bytes", kMaxValueBytes));
  }
  if (!ticket.empty() && !RE2::FullMatch(ticket, kLink)) {
    return Status::invalid(
        "a ticket is a link that starts with https:// or http://, without spaces");
  }
  return change_group(store_, request, response,
                      [&](Writer& writer, const GroupRecord& group) -> Status {
                        if (request.has_owner()) writer.set_group_owner(group.id, owner);
                        if (request.has_ticket()) writer.set_group_ticket(group.id, ticket);
                        return {};
                      });
}

Status Admin::run(const v1::AddNoteRequest& request, v1::AddNoteResponse& response) {
  const std::string text = note_text(request.text());
  const std::string author(trimmed(request.author()));
  if (text.empty()) return Status::invalid("the note is empty");
  if (text.size() > kMaxNoteBytes) {
    return Status::invalid(fmt::format("a note may have up to {} KiB", kMaxNoteBytes >> 10));
  }
  if (text.find('\0') != text.npos) return Status::invalid("a note cannot hold a NUL character");
  if (!is_plain_name(author)) return Status::invalid("that is not the name of an author");
  return change_group(
      store_, request, response, [&](Writer& writer, const GroupRecord& group) -> Status {
        if (writer.note_counts({group.id})[group.id] >= kMostNotes) {
          return Status::invalid(
              fmt::format("a group may have up to {} notes: delete one first", kMostNotes));
        }
        describe_note(writer.add_note(group.id, author, text), *response.mutable_note());
        return {};
      });
}

Status Admin::run(const v1::DeleteNoteRequest& request, v1::DeleteNoteResponse& response) {
  const std::string note = lower_case(stored_text(trimmed(request.note())));
  return change_group(
      store_, request, response, [&](Writer& writer, const GroupRecord& group) -> Status {
        if (writer.remove_note(group.id, note)) return {};
        return Status::not_found(fmt::format("group {} has no note '{}'", group.id, note));
      });
}

}  // namespace epitaph
