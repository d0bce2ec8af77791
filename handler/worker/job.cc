#include "handler/worker/job.h"

#include <memory>
#include <type_traits>
#include <vector>

#include "handler/process/packet.h"

namespace epitaph {
namespace {

constexpr size_t kMaxJobBytes = 2 * kMaxListBytes + (32 << 10);

struct Writer {
  std::string bytes;

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  void operator()(const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void operator()(const std::string& text) {
    (*this)(text.size());
    bytes += text;
  }
};

struct Reader {
  std::string_view bytes;

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  void operator()(T& value) {
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    bytes.remove_prefix(sizeof value);
  }
  void operator()(std::string& text) {
    size_t size = 0;
    (*this)(size);
    text = bytes.substr(0, size);
    bytes.remove_prefix(size);
  }
};

void visit_fields(auto& job, auto& subject, auto& visit) {
  const auto each = [&](auto&... field) { (visit(field), ...); };
  auto& facts = subject.facts;
  each(job.id, job.time_us, job.event, job.earlier_failure);
  each(subject.identity, subject.service, subject.release);
  each(facts.pid, facts.executable, facts.arguments, facts.environment, facts.uid,
       facts.start_time_us);
}

}  // namespace

bool send_job(int channel, const Job& job, const Subject& subject) {
  Writer write;
  visit_fields(job, subject, write);
  std::vector<int> descriptors;
  for (const UniqueFd& descriptor : subject.descriptors) {
    write(static_cast<bool>(descriptor));
    if (descriptor) descriptors.push_back(descriptor.get());
  }
  return send_packet(channel, write.bytes, descriptors);
}

bool receive_job(int channel, Job& job, Subject& subject) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(kMaxJobBytes);
  Packet packet = receive_packet(channel, {buffer.get(), kMaxJobBytes}, true);
  if (packet.state != Packet::kWhole) return false;
  Reader read{packet.bytes};
  visit_fields(job, subject, read);
  auto next = packet.descriptors.begin();
  for (UniqueFd& descriptor : subject.descriptors) {
    bool present = false;
    read(present);
    if (present) descriptor = std::move(*next++);
  }
  return true;
}

bool send_epilogue(int channel, const Epilogue& epilogue) {
  const int file = epilogue.error_file.get();
  return send_packet(channel, epilogue.farewell ? "F" : "-", {&file, file >= 0 ? 1U : 0U});
}

bool receive_epilogue(int channel, Epilogue& epilogue) {
  char letter = 0;
  Packet packet = receive_packet(channel, {&letter, 1}, true);
  epilogue.farewell = letter == 'F';
  if (!packet.descriptors.empty()) epilogue.error_file = std::move(packet.descriptors[0]);
  return packet.state == Packet::kWhole;
}

}  // namespace epitaph
