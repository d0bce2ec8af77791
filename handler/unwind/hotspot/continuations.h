#pragma once

#include "handler/unwind/hotspot/java_frames.h"

// A virtual thread runs in a continuation. When it resumes, only its innermost frames are copied
// back to the carrier's stack. The rest stay in chunks on the heap, and the last frame on the stack
// returns to a stub, the barrier, that fetches more.
namespace epitaph::hotspot {

bool is_return_barrier(StoppedJvm& vm, Address pc);

// Appends the frames that the continuation mounted on `thread` has on the heap. False when some
// could not be read.
bool add_heap_frames(StoppedJvm& vm, const FrameRules& rules, JavaFrames& java, Address thread,
                     JavaFrames::Frames& frames);

// Appends all frames of an unmounted thread, which is a java.lang.Thread. False as above.
bool add_unmounted_frames(StoppedJvm& vm, const FrameRules& rules, JavaFrames& java, Address thread,
                          JavaFrames::Frames& frames);

// The objects that such a thread locked without a monitor, and still holds.
std::vector<Address> locked_objects(StoppedJvm& vm, Address thread);

// The carrier's frame from which the mounted continuation was entered. `code` is the continuation
// stubs or Continuation.doYield.
std::optional<Link> continuation_entry(StoppedJvm& vm, Address thread, const Blob& code);

}  // namespace epitaph::hotspot
