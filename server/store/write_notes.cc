// What people add to a group: its owner, its ticket and its notes.
#include <fmt/format.h>

#include <random>

#include "server/store/writer.h"

namespace epitaph {

void Writer::set_group_owner(const std::string& id, const std::string& owner) {
  sql_.run({"UPDATE crash_groups SET owner = ? WHERE id = ?", owner, id});
  groups_.at(id).owner = owner;
}

void Writer::set_group_ticket(const std::string& id, const std::string& ticket) {
  sql_.run({"UPDATE crash_groups SET ticket = ? WHERE id = ?", ticket, id});
  groups_.at(id).ticket = ticket;
}

NoteRecord Writer::add_note(const std::string& group, std::string author, std::string text) {
  NoteRecord note{"", now_us(), std::move(author), std::move(text)};
  do note.id = fmt::format("{:08x}", std::random_device()());
  while (sql_.number({"SELECT 1 FROM notes WHERE id = ?", note.id}));
  sql_.run({"INSERT INTO notes VALUES (?, ?, ?, ?, ?)", note.id, group, note.time_us, note.author,
            note.text});
  return note;
}

bool Writer::remove_note(const std::string& group, std::string_view id) {
  return sql_.number({"DELETE FROM notes WHERE group_id = ? AND id = ? RETURNING 1", group, id})
      .has_value();
}

// Where both groups have an owner or a ticket, that of the one that goes becomes a note.
void Writer::hand_over(const GroupRecord& from, const GroupRecord& into) {
  sql_.run({"UPDATE notes SET group_id = ? WHERE group_id = ?", into.id, from.id});
  if (into.owner.empty() && !from.owner.empty()) set_group_owner(into.id, from.owner);
  if (into.ticket.empty() && !from.ticket.empty()) set_group_ticket(into.id, from.ticket);
  const auto keep = [&](std::string_view what, const std::string& lost, const std::string& kept) {
    if (lost.empty() || lost == kept) return;
    add_note(into.id, "",
             fmt::format("Group {} has joined this one. Its {} was {}", from.id, what, lost));
  };
  keep("owner", from.owner, into.owner);
  keep("ticket", from.ticket, into.ticket);
}

}  // namespace epitaph
