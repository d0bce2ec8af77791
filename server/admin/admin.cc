#include "server/admin/admin.h"

#include "schema/text/text.h"
#include "server/admin/revision.h"
#include "server/admin/transactions.h"
#include "server/query/answers.h"
#include "server/query/syntax.h"
#include "server/store/rollup.h"

namespace epitaph {
namespace {

constexpr size_t kDeletionStep = 4096;
constexpr size_t kMostPieceBytes = 4 << 20;
constexpr uint32_t kMostPieces = 2048;

bool is_plain_name(std::string_view text) {
  return text.size() <= kMaxTermBytes && for_terminal(text) == text;
}

void drop_pieces(Edit& edit, const std::string& upload) {
  edit.sql().run("DELETE FROM debug_pieces WHERE upload = ?1", {upload});
}

Status add_piece(Edit& edit, const v1::UploadSymbolsRequest& request) {
  sql::Connection& sql = edit.sql();
  if (request.piece() == 0) {
    sql.run(
        "DELETE FROM debug_pieces WHERE upload IN (SELECT upload FROM debug_pieces "
        "WHERE piece = 0 AND time_us < ?1 EXCEPT SELECT upload FROM debug_files)",
        {now_us() - kDayUs});
  }
  if (sql.number("SELECT 1 FROM debug_files WHERE upload = ?1", {request.upload()})) {
    return Status::invalid("that upload is finished");
  }
  const auto last =
      sql.number("SELECT piece FROM debug_pieces WHERE upload = ?1 ORDER BY piece DESC LIMIT 1",
                 {request.upload()});
  if (request.piece() > last.value_or(-1) + 1) {
    return Status::invalid(fmt::format("piece {} is missing", last.value_or(-1) + 1));
  }
  sql.run("INSERT INTO debug_pieces VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING",
          {request.upload(), request.piece(), now_us(), sql::Bytes{request.data()}});
  return {};
}

// False if the store has a file for the same build that says no less.
bool keep_debug_file(Edit& edit, const std::string& upload, const DebugFileFacts& file) {
  sql::Connection& sql = edit.sql();
  const auto level =
      sql.number("SELECT level FROM debug_files WHERE build_id = ?1", {file.build_id});
  const auto earlier =
      sql.bytes("SELECT upload FROM debug_files WHERE build_id = ?1", {file.build_id});
  if (level >= file.level) {
    if (earlier != upload) drop_pieces(edit, upload);
    return false;
  }
  if (earlier) drop_pieces(edit, *earlier);
  sql.run(
      "INSERT INTO debug_files VALUES (?1, ?2, ?3) "
      "ON CONFLICT (build_id) DO UPDATE SET upload = ?2, level = ?3",
      {file.build_id, upload, file.level});
  edit.next_generation();
  return true;
}

std::vector<int64_t> reports_lacking(Snapshot& snapshot, const std::string& build_id) {
  Filter filter;
  Filter::Condition& builds = filter.clauses.emplace_back().on(Field::kBuilds);
  const Term build{Field::kBuild, snapshot.code(Field::kBuild, build_id)};
  for (const uint32_t set : snapshot.sets_with(build)) builds.accept(set);
  filter.require(Field::kStored, 1);
  return sequences_of(select_all(snapshot, filter));
}

// A regrouping goes through all shards abreast, so its position counts rows from each one's start.
// Returns the reports of the next step, and moves the position past them.
std::vector<int64_t> regrouping_step(const Snapshot& snapshot, int64_t& position) {
  std::vector<int64_t> sequences;
  const int64_t end = std::min(snapshot.longest_shard(), start_of_run(position) + kRunRows);
  for (; position < end && sequences.size() < kRevisionStep; ++position) {
    for (const int64_t shard_end : snapshot.frontier()) {
      const int64_t sequence = start_of_shard(shard_of(shard_end)) + position;
      if (sequence < shard_end) sequences.push_back(sequence);
    }
  }
  return sequences;
}

}  // namespace

Status Admin::run(const v1::SetGroupStateRequest& request, v1::SetGroupStateResponse& response) {
  const auto state = request.state();
  if (state != v1::Group::OPEN && state != v1::Group::RESOLVED && state != v1::Group::IGNORED) {
    return Status::invalid("the state must be OPEN, RESOLVED or IGNORED");
  }
  if (!is_plain_name(request.release()))
    return Status::invalid("that is not the name of a release");
  return writing(store_, [&](Edit& edit) -> Status {
    GroupRecord found;
    if (Status status = find_group(edit, request.id(), found); !status) return status;
    GroupRecord& group = edit.edit_group(found.number);
    group.state = static_cast<GroupState>(state);
    group.state_time_us = now_us();
    group.resolved_in = state == v1::Group::RESOLVED ? trimmed(request.release()) : "";
    group.known_releases = edit.last_code(Field::kRelease);
    describe_group(group, *response.mutable_group());
    return {};
  });
}

Status Admin::run(const v1::DeleteReportsRequest& request, v1::DeleteReportsResponse& response) {
  std::vector<int64_t> sequences;
  Status found = reading(store_, [&](Snapshot& snapshot) -> Status {
    Filter filter;
    const QueryClock clock{now_us(), request.utc_offset_seconds()};
    if (Status sound = compile_query(snapshot, request.query(), clock, filter); !sound)
      return sound;
    if (parse_query(request.query()).words.empty()) {
      return Status::invalid("say which reports to delete; before:now means all of them");
    }
    sequences = sequences_of(select_all(snapshot, filter));
    return {};
  });
  response.set_reports(sequences.size());
  if (!found || request.dry_run()) return found;
  return in_steps(store_, sequences, kDeletionStep, [](Edit& edit, std::span<const int64_t> part) {
    for (const int64_t sequence : part) {
      if (const auto record = edit.report(sequence)) edit.remove(*record);
    }
    edit.sql().shrink();
  });
}

Status Admin::run(const v1::GetRulesRequest&, v1::GetRulesResponse& response) {
  response.set_built_in(std::string(built_in_rules()));
  return reading(store_, [&](Snapshot& snapshot) -> Status {
    response.set_custom(snapshot.custom_rules());
    return {};
  });
}

Status Admin::run(const v1::RegroupRequest& request, v1::RegroupResponse& response) {
  if (request.rules().find('\0') != std::string::npos) return Status::invalid("rules are text");
  if (const auto rules = Rules::parse(request.rules()); !rules) {
    return Status::invalid(rules.error().message);
  }
  Status status = writing(store_, [&](Edit& edit) -> Status {
    if (request.has_rules()) edit.set_custom_rules(request.rules());
    auto position =
        static_cast<int64_t>(std::min<uint64_t>(request.position(), edit.longest_shard()));
    Revised revised;
    revise(edit, *examiners_.of(edit), regrouping_step(edit, position), revised);
    response.set_position(position);
    response.set_end(edit.longest_shard());
    response.set_examined(revised.examined);
    response.set_moved(revised.moved);
    return {};
  });
  const bool left_run =
      response.position() % kRunRows == 0 || response.position() == response.end();
  return status && left_run ? restore_rollups(store_) : status;
}

Status Admin::run(const v1::UploadSymbolsRequest& request, v1::UploadSymbolsResponse& response) {
  if (request.upload().empty() || !is_plain_name(request.upload())) {
    return Status::invalid("an upload needs a short name");
  }
  if (request.data().size() > kMostPieceBytes || request.piece() >= kMostPieces) {
    return Status::invalid(fmt::format("a debug file may have {} pieces of up to {} MiB",
                                       kMostPieces, kMostPieceBytes >> 20));
  }
  Status added = writing(store_, [&](Edit& edit) { return add_piece(edit, request); });
  return added && request.last() ? adopt_debug_file(request.upload(), response) : added;
}

Status Admin::adopt_debug_file(const std::string& upload, v1::UploadSymbolsResponse& response) {
  const auto file = inspect_debug_upload(store_, upload);
  std::vector<int64_t> sequences;
  Status kept = writing(store_, [&](Edit& edit) -> Status {
    if (!file) {
      drop_pieces(edit, upload);
      const bool unfit = file.error().system_code == EINVAL;
      return {unfit ? Status::Code::kInvalidArgument : Status::Code::kUnavailable,
              file.error().message};
    }
    // Also when the earlier file stays, in case its upload was cut short in what follows.
    sequences = reports_lacking(edit, file->build_id);
    response.set_build_id(file->build_id);
    response.set_kept_earlier(!keep_debug_file(edit, upload, *file));
    return {};
  });
  if (!kept) return kept;
  Revised revised;
  Status done = in_steps(store_, sequences, kRevisionStep, [&](Edit& edit, auto part) {
    revise(edit, *examiners_.of(edit), part, revised);
  });
  response.set_reports(revised.symbolized);
  response.set_moved(revised.moved);
  return done;
}

}  // namespace epitaph
