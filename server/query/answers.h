// The calls of query.proto, each answered from one moment of the store.
#pragma once

#include <string_view>

#include "epitaph/v1/query.pb.h"
#include "server/api/status.h"
#include "server/store/reader.h"

namespace epitaph {

Status answer(Reader&, const v1::ListReportsRequest&, v1::ListReportsResponse&);
// Leaves out `signature_frames` and `noise_frames`, which take the grouping rules.
Status answer(Reader&, const v1::GetReportRequest&, v1::GetReportResponse&);
Status answer(Reader&, const v1::ListGroupsRequest&, v1::ListGroupsResponse&);
Status answer(Reader&, const v1::GetGroupRequest&, v1::GetGroupResponse&);
Status answer(Reader&, const v1::CountOverTimeRequest&, v1::CountOverTimeResponse&);
Status answer(Reader&, const v1::TopValuesRequest&, v1::TopValuesResponse&);
Status answer(Reader&, const v1::CompareGroupRequest&, v1::CompareGroupResponse&);
Status answer(Reader&, const v1::CompleteQueryRequest&, v1::CompleteQueryResponse&);
Status answer(Reader&, const v1::GetFleetRequest&, v1::GetFleetResponse&);
// Leaves out `listen_address`.
Status answer(Reader&, const v1::GetStatusRequest&, v1::GetStatusResponse&);

// The one group whose id starts with the prefix.
Status find_group(Reader& reader, std::string_view prefix, GroupRecord& group);

// Fills the fields that do not depend on a query.
void describe_group(Reader& reader, const GroupRecord& record, v1::Group& group);
void describe_note(const NoteRecord& record, v1::Note& note);

}  // namespace epitaph
