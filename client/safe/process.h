// Which process the client's state belongs to, and what it says of its end.
#pragma once

namespace epitaph::client {

// Makes the state this process's.
void claim_process();

// False before epitaph_start, and in a child that came about without the fork handlers: by vfork or
// a bare clone.
bool own_process();

// Like own_process(), but a bare clone that has its own memory is set up now.
bool settle_process();

// The child's half of a fork.
void start_child();

// Says whether every ordinary end of this process will be marked.
void promise_marks(bool promised);
void mark_ordinary_end();
// Takes the mark back.
void run_on();

}  // namespace epitaph::client
