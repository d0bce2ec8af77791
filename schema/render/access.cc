#include "schema/render/access.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "schema/render/json_writer.h"
#include "schema/render/names.h"
#include "schema/render/page.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

std::string_view verb_of(v1::Access::Kind kind) {
  switch (kind) {
    case v1::Access::READ:
      return "a read";
    case v1::Access::WRITE:
      return "a write";
    case v1::Access::EXECUTE:
      return "a jump";
    default:
      return "an access";
  }
}

std::string operand_text(const v1::Access& access) {
  std::string text = access.base_register();
  if (!access.index_register().empty()) {
    text += fmt::format("{}index {}", text.empty() ? "" : " + ", access.index_register());
  }
  if (text.empty()) return text;
  const uint64_t bits = access.displacement();
  if (access.displacement() > 0) text += fmt::format(" + {:#x}", bits);
  if (access.displacement() < 0) text += fmt::format(" - {:#x}", -bits);
  return " (" + text + ")";
}

void put_pointee(JsonWriter& json, std::string_view name, const v1::Pointee& pointee) {
  if (pointee.kind() == v1::Pointee::KIND_UNSPECIFIED) return;
  json.key(name).object([&] {
    json.field("kind", lower_case(v1::Pointee::Kind_Name(pointee.kind())));
    json.field("path", pointee.path());
    if (!pointee.path().empty()) json.field("offset", fmt::format("{:#x}", pointee.offset()));
    json.field("tid", pointee.tid());
  });
}

void put_access(JsonWriter& json, const v1::Access& access) {
  if (access.kind() != v1::Access::KIND_UNSPECIFIED) {
    json.field("kind", lower_case(v1::Access::Kind_Name(access.kind())));
  }
  json.field("address", fmt::format("{:#x}", access.address()));
  json.field("size", access.size());
  json.field("base_register", access.base_register());
  json.field("index_register", access.index_register());
  json.field("displacement", access.displacement());
  json.flag("non_canonical", access.non_canonical());
  json.field("alignment", access.alignment());
  put_pointee(json, "pointee", access.pointee());
  if (access.has_flipped_bit()) json.key("flipped_bit").number(access.flipped_bit());
  put_pointee(json, "flipped_pointee", access.flipped_pointee());
  put_pointee(json, "preceding", access.preceding());
  if (access.has_preceding()) json.key("bytes_past_end").number(access.bytes_past_end());
}

}  // namespace

std::string pointee_text(const v1::Pointee& pointee) {
  switch (pointee.kind()) {
    case v1::Pointee::MODULE:
      return fmt::format("{}+{:#x}", file_name(pointee.path()), pointee.offset());
    case v1::Pointee::FILE:
      return fmt::format("{} at byte {}", pointee.path(), pointee.offset());
    case v1::Pointee::STACK:
      return pointee.has_tid() ? fmt::format("the stack of thread {}", pointee.tid()) : "a stack";
    case v1::Pointee::JAVA_HEAP:
      return "the Java heap";
    case v1::Pointee::METASPACE:
      return "the metaspace";
    case v1::Pointee::CODE_CACHE:
      return "the JVM's code cache";
    case v1::Pointee::MALLOC:
      return "the malloc heap";
    case v1::Pointee::INACCESSIBLE:
      return "reserved memory or a guard page";
    default:
      return "anonymous memory";
  }
}

std::string access_text(const v1::Signal& signal) {
  if (!signal.has_access()) return {};
  const v1::Access& access = signal.access();
  std::string text(verb_of(access.kind()));
  if (access.size() != 0) {
    text += fmt::format(" of {} byte{}", access.size(), access.size() == 1 ? "" : "s");
  }
  text += fmt::format(" {} {:#x}{}", access.kind() == v1::Access::EXECUTE ? "to" : "at",
                      access.address(), operand_text(access));
  if (access.has_pointee()) return text + ", in " + pointee_text(access.pointee());
  if (access.non_canonical()) return text + ", where nothing can be mapped";
  return signal.code_name() == "SEGV_MAPERR" ? text + ", where nothing is mapped" : text;
}

void print_pointees(Page& page, const v1::Thread& thread) {
  constexpr size_t kMostPlaces = 64;
  std::vector<std::pair<std::string, std::vector<std::string>>> places;
  for (const v1::Register& each : thread.registers()) {
    if (!each.has_points_into() || places.size() == kMostPlaces) continue;
    const std::string text = pointee_text(each.points_into());
    const auto same = std::ranges::find(places, text, [](auto& place) { return place.first; });
    (same != places.end() ? *same : places.emplace_back(text, std::vector<std::string>()))
        .second.push_back(each.name());
  }
  for (const auto& [place, names] : places) {
    page.line(
        page.styled(Page::Style::kFaint, fmt::format("    {} point{} into ", fmt::join(names, ", "),
                                                     names.size() == 1 ? "s" : "")) +
        page.plain(place));
  }
}

void put_fault_evidence(JsonWriter& json, const v1::Signal& signal) {
  if (signal.has_access()) json.key("access").object([&] { put_access(json, signal.access()); });
  json.field("foreign_handler", signal.foreign_handler());
  if (!signal.has_unresolved_call()) return;
  json.key("unresolved_call").object([&] {
    json.field("symbol", signal.unresolved_call().symbol());
    json.field("version", signal.unresolved_call().version());
    json.field("path", signal.unresolved_call().path());
  });
}

void put_pointees(JsonWriter& json, const v1::Thread& thread) {
  if (std::ranges::none_of(thread.registers(), &v1::Register::has_points_into)) return;
  json.key("points_into").object([&] {
    for (const v1::Register& each : thread.registers())
      put_pointee(json, each.name(), each.points_into());
  });
}

}  // namespace epitaph
