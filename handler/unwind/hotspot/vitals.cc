#include "handler/unwind/hotspot/vitals.h"

#include <fmt/core.h>

#include <map>

#include "handler/symbols/modules.h"

namespace epitaph::hotspot {
namespace {

constexpr uint32_t kMostCounters = 4096;
constexpr size_t kLongestName = 64;

// What jstat reads, by name.
std::map<std::string, Address> list_counters(const Jvm& jvm) {
  const auto field = [&](Address object, std::string_view name) {
    return jvm.peek.at<uint32_t>(object + jvm.tables[name]);
  };
  std::map<std::string, Address> counters;
  const Address start = jvm.peek.pointer(Address(jvm.tables["PerfMemory::_start"]));
  Address entry = start + field(start, "PerfDataPrologue::entry_offset");
  const uint32_t count = std::min(field(start, "PerfDataPrologue::num_entries"), kMostCounters);
  for (uint32_t n = 0; n < count; ++n, entry += field(entry, "PerfDataEntry::entry_length")) {
    const Address name = entry + field(entry, "PerfDataEntry::name_offset");
    counters[jvm.peek.memory().read_string(name, kLongestName).value_or("")] =
        entry + field(entry, "PerfDataEntry::data_offset");
  }
  return counters;
}

}  // namespace

VitalAddresses locate_vitals(const Jvm& jvm) {
  const auto symbol = [&](std::string_view name) {
    return jvm.modules.find_symbol(jvm.libjvm, name).value_or(Address());
  };
  VitalAddresses vitals = {symbol("_ZN20SafepointSynchronize6_stateE"),
                           symbol("_ZN20SafepointSynchronize18_safepoint_counterE")};
  // These two count work that runs beside the application, or have no full collections.
  const std::string collector = jvm.facts().collector;
  if (collector == "ZGC" || collector == "Shenandoah") return vitals;
  auto counters = list_counters(jvm);
  vitals.full_collections = counters["sun.gc.collector.1.invocations"];
  for (size_t n = 0; n < vitals.collecting_ns.size(); ++n) {
    vitals.collecting_ns[n] = counters[fmt::format("sun.gc.collector.{}.time", n)];
  }
  return vitals;
}

}  // namespace epitaph::hotspot
