#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "handler/unwind/hotspot/layout.h"

namespace epitaph::hotspot {

// The parts of a compiled method or a native wrapper.
struct Nmethod {
  Address method;
  const char* compiler = "";
  Address entry;
  Address verified_entry;  // past the check of the inline cache
  Address osr_entry;       // null unless compiled for on-stack replacement
  Address stubs;           // from here to the end, code that is not the method's own
  AddressRange exception_handler;
  Address deopt_handlers[2];
  int32_t original_pc_offset = 0;  // where a deoptimized frame keeps its return address
  AddressRange pcs;
  Address scopes;
  Address metadata;

  bool is_entry(Address pc) const { return pc == entry || pc == verified_entry || pc == osr_entry; }
  bool is_deopt_handler(Address pc) const {
    return pc == deopt_handlers[0] || pc == deopt_handlers[1];
  }
};

// A piece of code that the VM generated.
struct Blob {
  enum class Kind : uint8_t { kInterpreter, kNmethod, kDeoptimization, kContinuation, kStub };

  Kind kind = Kind::kStub;
  std::string name;
  AddressRange code;
  uint64_t frame_size = 0;  // with the return address; zero when it has no fixed size
  Nmethod nmethod;
};

// Finds the blob at an address.
class CodeCache {
 public:
  CodeCache(Peek peek, const Layout& layout);

  bool contains(Address pc) const { return heap_of(pc) != nullptr; }

  std::vector<AddressRange> ranges() const;

  // Null when `pc` is not in the code of a live blob.
  const Blob* find(Address pc);

  // Where the code of the blob whose header is at `header` starts.
  Address code_of(Address header) const { return part(header, layout_.blob_code, header); }

 private:
  struct Heap {
    AddressRange memory;
    Address segment_map;
    unsigned segment_shift;
  };

  void add_heap(Address heap);
  const Heap* heap_of(Address pc) const;
  Address blob_start(const Heap& heap, Address pc) const;
  Blob read_blob(Address start) const;
  Nmethod read_nmethod(Address start, const Blob& blob) const;
  Address part(Address blob, Layout::Part part, Address base) const;

  Peek peek_;
  const Layout& layout_;
  std::vector<Heap> heaps_;
  std::map<Address, Blob> blobs_;  // by the end of their code
};

}  // namespace epitaph::hotspot
