// A small daemon with one bug for each argument that it takes.
#include <unistd.h>

#include <epitaph/epitaph.hpp>
#include <latch>
#include <map>
#include <string_view>
#include <thread>
#include <vector>

namespace ledger {

struct Account {
  long id = 0;
  long balance = 0;
  const Account* parent = nullptr;
};

struct Entry {
  long account;
  long cents;
};

class Book {
 public:
  [[gnu::noinline]] Account* find(long id) {
    const auto found = accounts_.find(id);
    return found == accounts_.end() ? nullptr : &found->second;
  }

  void post(const Entry& entry) { find(entry.account)->balance += entry.cents; }

  [[gnu::noinline]] void flush(const std::vector<Entry>& entries) {
    auto describe = [&](epitaph::Output& out) {
      for (const Entry& entry : entries)
        out.print("account %ld: %+ld cents\n", entry.account, entry.cents);
    };
    const epitaph::CallbackMark mark("pending entries", describe);
    epitaph_breadcrumb("flushing 3 entries");
    for (const Entry& entry : entries) post(entry);
  }

  [[gnu::noinline]] long close_account(long id) { return accounts_.at(id).balance; }

  [[gnu::noinline]] long roll_up(const Account& account) {
    return account.parent ? roll_up(*account.parent) % 97 + account.balance : account.balance;
  }

 private:
  std::map<long, Account> accounts_ = {{1, {1, 500}}, {2, {2, 900}}};
};

void wait_for_work(std::latch& started) {
  started.count_down();
  pause();
}

}  // namespace ledger

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const std::string_view bug = arguments[1];
  epitaph_annotate("tenant", arguments[2]);
  std::latch started(4);
  for (int i = 0; i < 4; ++i) std::thread(ledger::wait_for_work, std::ref(started)).detach();
  started.wait();

  ledger::Book book;
  epitaph_breadcrumb("opened the ledger");
  long result = 0;
  if (bug == "unknown-account") book.flush({{1, -250}, {2, 150}, {7, 100}});
  if (bug == "closed-twice") result = book.close_account(7);
  if (bug == "own-parent") result = book.roll_up(*(book.find(1)->parent = book.find(1)));
  _exit(result != 0);
}
