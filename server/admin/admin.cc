#include "server/admin/admin.h"

#include "schema/text/text.h"
#include "server/admin/revision.h"
#include "server/admin/transactions.h"
#include "server/query/compile.h"

namespace epitaph {

bool Admin::is_plain_name(std::string_view text) {
  return text.size() <= kMaxValueBytes && for_terminal(text) == text;
}

Status Admin::run(const v1::DeleteReportsRequest& request, v1::DeleteReportsResponse& response) {
  std::vector<int64_t> numbers;
  Status status = reading(store_, [&](Reader& reader) -> Status {
    Search search(clock_of(request));
    if (Status sound = compile_query(reader, request.query(), search); !sound) return sound;
    if (search.filter().is_everything()) {
      return Status::invalid("say which reports to delete; before:now means all of them");
    }
    numbers = reader.report_numbers(search.filter());
    return {};
  });
  uint64_t count = request.dry_run() ? numbers.size() : 0;
  if (status && !request.dry_run()) {
    status = free_reports(store_, &Writer::remove_reports, numbers, count);
  }
  response.set_reports(count);
  return status;
}

Status Admin::run(const v1::GetRulesRequest&, v1::GetRulesResponse& response) {
  response.set_built_in(std::string(built_in_rules()));
  return reading(store_, [&](Reader& reader) -> Status {
    response.set_custom(reader.custom_rules());
    return {};
  });
}

// A position is the number of the last report that is done.
Status Admin::run(const v1::RegroupRequest& request, v1::RegroupResponse& response) {
  if (request.rules().find('\0') != std::string::npos) return Status::invalid("rules are text");
  if (const auto rules = Rules::parse(request.rules()); !rules) {
    return Status::invalid(rules.error().message);
  }
  return writing(store_, [&](Writer& writer) -> Status {
    if (request.has_rules()) writer.set_custom_rules(request.rules());
    const int64_t end = writer.last_report_number();
    const auto position = static_cast<int64_t>(std::min<uint64_t>(request.position(), end));
    std::vector<int64_t> numbers;
    for (const ReportRecord& record :
         writer.reports(Filter::number_above(position) && Filter::has_body(),
                        Reader::Order::kArrival, kRevisionStep)) {
      numbers.push_back(record.number);
    }
    const Revised revised = revise(writer, processors_, numbers);
    response.set_position(numbers.size() < kRevisionStep ? end : std::min(numbers.back(), end));
    response.set_end(end);
    response.set_examined(revised.examined);
    response.set_moved(revised.moved);
    return {};
  });
}

}  // namespace epitaph
