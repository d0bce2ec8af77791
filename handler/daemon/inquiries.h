#pragma once

#include <list>
#include <memory>

#include "handler/daemon/worker_pool.h"

namespace epitaph {

// Captures that the handler wants of a running client. Where ptrace is refused, it rings the
// client's doorbell, so that the client asks and stops its own threads.
class Inquiries {
 public:
  Inquiries(EventLoop& loop, WorkerPool& workers) : loop_(loop), workers_(workers) {}

  // `done` is always called, and maybe at once.
  void start(Client& client, const Inquiry& inquiry, WorkerPool::Done done);
  // For a request whose cause is kSummoned.
  void answer(Client& client, const ClientRequest& request);

 private:
  struct Summons {
    std::shared_ptr<Client> client;
    Inquiry inquiry;
    WorkerPool::Done done;
    EventLoop::Wait timer;
  };

  void submit(std::list<Summons>::iterator place, const std::optional<ClientRequest>& request);

  EventLoop& loop_;
  WorkerPool& workers_;
  std::list<Summons> summonses_;
};

}  // namespace epitaph
