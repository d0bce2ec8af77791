#include "handler/worker/job.h"

#include <cstring>
#include <memory>
#include <type_traits>
#include <vector>

#include "handler/process/packet.h"
#include "job.pb.h"

namespace epitaph {
namespace {

constexpr size_t kMaxJobBytes = 2 * kMaxListBytes + (32 << 10);

static_assert(std::is_trivially_copyable_v<Job::Event> &&
              std::is_trivially_copyable_v<Subject::Identity>);

bool send_with(int channel, std::string_view bytes, const UniqueFd& file) {
  const int number = file.get();
  return send_packet(channel, bytes, {&number, file ? 1U : 0U});
}

}  // namespace

bool send_job(int channel, const Job& job, const Subject& subject) {
  JobMessage message;
  message.set_id(job.id);
  message.set_time_us(job.time_us);
  message.set_event(&job.event, sizeof job.event);
  message.set_method(static_cast<uint32_t>(job.method));
  message.set_earlier_failure(job.earlier_failure);
  message.set_loop(job.loop);
  message.set_client_has_left(job.client_has_left);
  message.set_identity(&subject.identity, sizeof subject.identity);
  message.set_service(subject.service);
  message.set_release(subject.release);
  message.set_pid(subject.facts.pid);
  message.set_executable(subject.facts.executable);
  message.set_os(subject.facts.os);
  message.set_arguments(subject.facts.arguments);
  message.set_environment(subject.facts.environment);
  if (subject.facts.uid) message.set_uid(*subject.facts.uid);
  message.set_start_time_us(subject.facts.start_time_us);
  std::vector<int> descriptors;
  for (uint32_t which = 0; which < subject.descriptors.size(); ++which) {
    if (!subject.descriptors[which]) continue;
    message.add_descriptors(which);
    descriptors.push_back(subject.descriptors[which].get());
  }
  message.set_has_checkpoint(static_cast<bool>(job.checkpoint));
  if (job.checkpoint) descriptors.push_back(job.checkpoint.get());
  if (job.recollection) descriptors.push_back(job.recollection.get());
  return send_packet(channel, message.SerializeAsString(), descriptors);
}

bool receive_job(int channel, Job& job, Subject& subject) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(kMaxJobBytes);
  Packet packet = receive_packet(channel, {buffer.get(), kMaxJobBytes}, true);
  JobMessage message;
  if (packet.state != Packet::kWhole ||
      !message.ParseFromArray(packet.bytes.data(), static_cast<int>(packet.bytes.size()))) {
    return false;
  }
  job = {.id = message.id(),
         .time_us = message.time_us(),
         .method = static_cast<Job::Method>(message.method()),
         .earlier_failure = message.earlier_failure(),
         .client_has_left = message.client_has_left(),
         .loop = message.loop()};
  std::memcpy(&job.event, message.event().data(), sizeof job.event);
  subject = {.facts = {.pid = message.pid(),
                       .executable = message.executable(),
                       .arguments = message.arguments(),
                       .environment = message.environment(),
                       .start_time_us = message.start_time_us(),
                       .os = message.os()},
             .service = message.service(),
             .release = message.release()};
  if (message.has_uid()) subject.facts.uid = message.uid();
  std::memcpy(&subject.identity, message.identity().data(), sizeof subject.identity);
  auto next = packet.descriptors.begin();
  for (const uint32_t which : message.descriptors())
    subject.descriptors[which] = std::move(*next++);
  if (message.has_checkpoint()) job.checkpoint = std::move(*next++);
  if (next != packet.descriptors.end()) job.recollection = std::move(*next);
  return true;
}

bool send_captured(int channel, const UniqueFd& checkpoint) {
  return send_with(channel, kCaptured, checkpoint);
}

bool send_outcome(int channel, const Outcome& outcome) {
  return send_with(channel, (outcome.is_filed ? '+' : '-') + outcome.loop, outcome.report);
}

std::optional<Outcome> outcome_in(Packet& packet) {
  if (!packet.bytes.starts_with('+') && !packet.bytes.starts_with('-')) return std::nullopt;
  return Outcome{
      .is_filed = packet.bytes[0] == '+',
      .loop = std::string(packet.bytes.substr(1)),
      .report = packet.descriptors.empty() ? UniqueFd() : std::move(packet.descriptors[0])};
}

bool send_epilogue(int channel, const Epilogue& epilogue) {
  return send_with(channel, epilogue.farewell ? "F" : "-", epilogue.error_file);
}

bool receive_epilogue(int channel, Epilogue& epilogue) {
  char letter = 0;
  Packet packet = receive_packet(channel, {&letter, 1}, true);
  epilogue.farewell = letter == 'F';
  if (!packet.descriptors.empty()) epilogue.error_file = std::move(packet.descriptors[0]);
  return packet.state == Packet::kWhole;
}

}  // namespace epitaph
