#include "server/grouping/signature.h"

#include <algorithm>

#include "schema/signature/crash_site.h"
#include "schema/signature/frames.h"

namespace epitaph {
namespace {

// The main class or jar, which is all that a log knows of a service.
std::string_view java_program(const v1::Report& report) {
  const std::string_view command = report.jvm().command();
  return file_name(command.substr(0, command.find(' ')));
}

// Each kind of hash starts from a seed of its own, so that none is taken for another.
struct Seeds {
  explicit Seeds(std::string_view death)
      : capture(stable_hash(death)),
        log(stable_hash("\nlog", capture)),
        loose_log(stable_hash("\nloose", capture)) {}

  uint64_t capture;
  uint64_t log;
  uint64_t loose_log;
};

uint64_t hash_of(const Steps& chosen, uint64_t hash, bool as_log) {
  for (const Step* step : chosen) {
    const bool by_name = as_log || step->build_and_offset.empty();
    hash = stable_hash(by_name ? step->name : step->build_and_offset, stable_hash("\n", hash));
  }
  return hash;
}

// Appends those of this run's log, of a run with no Java inlining, and of one with any.
void add_log_hashes(std::vector<Step> steps, Seeds seeds, std::vector<uint64_t>& hashes) {
  const auto add_logs = [&](bool loose) {
    for (const Steps& log : as_logged(pointers_to(steps), loose)) {
      const Steps chosen = choose(log, true);
      const uint64_t hash = hash_of(chosen, loose ? seeds.loose_log : seeds.log, true);
      if (!chosen.empty() && std::ranges::count(hashes, hash) == 0) hashes.push_back(hash);
    }
  };
  add_logs(false);
  for (Step& step : steps) step.inlined &= step.code != Step::kJava;
  add_logs(false);
  add_logs(true);
}

std::vector<uint64_t> log_hashes_of(std::vector<Step> steps, Seeds seeds) {
  std::vector<uint64_t> hashes;
  add_log_hashes(steps, seeds, hashes);
  if (steps.empty() || steps[0].vm_offset.empty()) return hashes;
  // Some JDKs cannot name their own functions.
  for (Step& step : steps) {
    if (step.vm_offset.empty()) continue;
    step.name = step.vm_offset;
    step.role = Verdict::kKeep;
    step.entry = false;
  }
  add_log_hashes(steps, seeds, hashes);
  return hashes;
}

void sign_by_service(const v1::Report& report, Seeds seeds, Signature& signature) {
  const uint64_t as_log = stable_hash(java_program(report), seeds.log);
  signature.hash = signature.from_log ? as_log : stable_hash(report.service(), seeds.capture);
  signature.shape = signature.hash;
  if (signature.from_log || !report.has_jvm()) return;
  signature.shape = stable_hash(java_program(report), stable_hash("\nshape", signature.hash));
  signature.log_hashes = [as_log] { return std::vector{as_log}; };
}

void sign_by_frames(const v1::Report& report, std::vector<Step> judged, const Steps& chosen,
                    Seeds seeds, Signature& signature) {
  signature.hash =
      hash_of(chosen, signature.from_log ? seeds.log : seeds.capture, signature.from_log);
  signature.shape = signature.hash;
  if (signature.from_log) {
    if (std::ranges::any_of(chosen, &Step::compiled)) {
      signature.loose_hash = hash_of(chosen, seeds.loose_log, true);
    }
    return;
  }
  if (!report.has_jvm()) return;
  if (report.signal().stack_overflow()) {
    signature.log_hashes = [hash = hash_of(chosen, seeds.log, true)] { return std::vector{hash}; };
    return;
  }
  signature.shape = stable_hash(judged[0].vm_offset, signature.shape);
  for (const Step& step : judged) {
    if (step.role == Verdict::kSkip) continue;
    signature.shape =
        stable_hash(step.name, stable_hash(step.inlined ? "\ni" : "\n", signature.shape));
  }
  signature.log_hashes = [judged = std::move(judged), seeds] {
    return log_hashes_of(judged, seeds);
  };
}

}  // namespace

uint64_t stable_hash(std::string_view text, uint64_t hash) {
  for (const unsigned char c : text) hash = (hash ^ c) * 0x100000001b3;
  return hash;
}

Signature signature_of(const v1::Report& report, const Rules& rules) {
  CrashSite site(report, rules);
  Signature signature{.title = site.title(),
                      .parts = {site.death + site.ending},
                      .from_log = report.source() == v1::Report::HS_ERR};
  const Seeds seeds(site.death + site.ending);
  if (site.chosen.empty()) {
    if (!site.place.empty()) signature.parts.push_back("service " + site.place);
    sign_by_service(report, seeds, signature);
    return signature;
  }
  for (const Step* step : site.chosen) {
    signature.parts.push_back(step->name);
    signature.frames.push_back(step->position);
  }
  sign_by_frames(report, std::move(site.judged), site.chosen, seeds, signature);
  return signature;
}

}  // namespace epitaph
