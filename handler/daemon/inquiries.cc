#include "handler/daemon/inquiries.h"

#include <algorithm>

namespace epitaph {
namespace {

// After this, the threads are read as they run.
constexpr std::chrono::milliseconds kAnswerTime(2000);

}  // namespace

void Inquiries::start(Client& client, const Inquiry& inquiry, WorkerPool::Done done) {
  const auto summons = summonses_.insert(
      summonses_.end(), Summons{client.shared_from_this(), inquiry, std::move(done)});
  // A signal ends some system calls early. A JVM expects that, and another program may not.
  const bool may_signal = client.has_vm() || inquiry.purpose == Inquiry::Purpose::kSnapshot;
  summons->inquiry.may_trace = client.subject().identity.in_proc && client.shows_registers();
  if (summons->inquiry.may_trace || !may_signal || !client.ring_doorbell()) {
    return submit(summons, std::nullopt);
  }
  summons->timer = loop_.after(kAnswerTime, [this, summons] { submit(summons, std::nullopt); });
}

void Inquiries::answer(Client& client, const ClientRequest& request) {
  const auto summons = std::ranges::find_if(
      summonses_, [&](const Summons& each) { return each.client.get() == &client; });
  if (summons == summonses_.end()) return client.region().release();
  submit(summons, request);
}

void Inquiries::submit(std::list<Summons>::iterator place,
                       const std::optional<ClientRequest>& request) {
  Summons summons = std::move(*place);
  summonses_.erase(place);
  if (summons.client->ended()) return summons.done({});
  if (const auto& watch = summons.client->memory_watch) watch->let_go();
  workers_.submit(summons.client, {.request = request, .inquiry = summons.inquiry},
                  std::move(summons.done));
}

}  // namespace epitaph
