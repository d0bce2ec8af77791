// The groups are those of the Arm Architecture Reference Manual's index by encoding.
#include <bit>

#include "handler/unwind/hotspot/decoder.h"

namespace epitaph::hotspot {
namespace {

using Flow = Instruction::Flow;
using Op = Assignment::Op;

constexpr uint8_t kFp = 29;
constexpr uint8_t kLink = 30;
constexpr uint8_t kSp = 31;

constexpr uint64_t low_bits(unsigned count) { return kAllBits >> (64 - count); }

// Vector instructions whose result goes to a general register, as masks and values.
constexpr std::pair<uint32_t, uint32_t> kVectorToGeneral[] = {
    {0x5f22fc00, 0x1e200000},  // fcvt to an integer
    {0x5f27fc00, 0x1e260000},  // fmov, fjcvtzs
    {0x5f260000, 0x1e000000},  // fcvtz to fixed point
    {0xbfe0ec00, 0x0e002c00},  // smov, umov
    {0xffa0f000, 0x04a05000},  // rdvl
    {0xff20e000, 0x0420e000},  // cntb, incb, decb and their kin
    {0xff2ee000, 0x0520a000},  // lasta, lastb, clasta, clastb
    {0xff3fc200, 0x25208000},  // cntp
    {0xff38f800, 0x25288800},  // incp, decp
};

class Aarch64Decoding {
 public:
  Aarch64Decoding(uint32_t code, Address pc) : code_(code), pc_(pc), out_{.next = pc + 4} {}

  Instruction decode() && {
    if (bits(26, 3) == 0b100) {
      arithmetic_with_constant();
    } else if (bits(26, 3) == 0b101) {
      control();
    } else if (bit(27) && !bit(25)) {
      load_or_store();
    } else if (bits(25, 3) == 0b101) {
      arithmetic();
    } else if (bits(16, 16) == 0) {
      out_.flow = Flow::kTrap;
    } else {
      vector();
    }
    return std::move(out_);
  }

 private:
  uint32_t bits(unsigned low, unsigned count) const { return bits_of(code_, low, count); }
  bool bit(unsigned number) const { return bits(number, 1); }

  // Register 31 is the stack pointer in some fields, and zero in the others.
  uint8_t or_sp(unsigned field) const { return bits(field, 5); }
  uint8_t or_zero(unsigned field) const { return or_sp(field) == kSp ? kNoRegister : or_sp(field); }

  Operand relative(unsigned low, unsigned count) const {
    return Operand::number(pc_.value() + signed_bits_of(code_, low, count) * 4);
  }
  uint64_t width_mask() const { return low_bits(bit(31) ? 64 : 32); }

  void clobber(uint8_t number) {
    if (number != kNoRegister) out_.clobbered |= uint64_t{1} << number;
  }
  void set(uint8_t number, Operand value) {
    if (number != kNoRegister) out_.assignments.push_back({Operand::in(number), value});
  }
  void compute(uint8_t number, Operand left, Op op = Op::kAdd, Operand right = Operand::number(0)) {
    if (number == kNoRegister) return;
    out_.assignments.push_back({Operand::in(number).masked(width_mask()), left, op, right});
  }
  Op add_or_subtract() const { return bit(30) ? Op::kSubtract : Op::kAdd; }

  // A run of ones, rotated within an element that is repeated.
  uint64_t bit_pattern() const {
    const unsigned size = std::max(std::bit_floor(bits(22, 1) << 6 | (~bits(10, 6) & 63)), 2U);
    uint64_t pattern = low_bits(bits(10, 6) % size + 1);
    for (unsigned filled = size; filled < 64; filled *= 2) pattern |= pattern << filled;
    return std::rotr(pattern, static_cast<int>(bits(16, 6)));
  }

  void arithmetic_with_constant() {
    const uint32_t opcode = bits(29, 2);
    switch (bits(23, 3)) {
      case 0b000:
      case 0b001: {  // adr, adrp
        const unsigned shift = bit(31) ? 12 : 0;
        const uint64_t offset = signed_bits_of(code_, 5, 19) << 2 | opcode;
        return set(or_zero(0), Operand::number(((pc_.value() >> shift) + offset) << shift));
      }
      case 0b010:
        return compute(bit(29) ? or_zero(0) : or_sp(0), Operand::in(or_sp(5)), add_or_subtract(),
                       Operand::number(bits(10, 12) << (bit(22) ? 12 : 0)));
      case 0b100:
        if (opcode == 2) return clobber(or_sp(0));  // eor
        return compute(opcode == 3 ? or_zero(0) : or_sp(0), Operand::in(or_zero(5)),
                       opcode == 1 ? Op::kOr : Op::kAnd, Operand::number(bit_pattern()));
      case 0b101: {  // movn, movz, movk
        const unsigned shift = bits(21, 2) * 16;
        const uint64_t value = uint64_t{bits(5, 16)} << shift;
        const uint64_t kept = opcode == 3 ? ~(low_bits(16) << shift) : 0;
        return compute(or_zero(0), Operand::in(kept ? or_zero(0) : kNoRegister).masked(kept),
                       Op::kOr, Operand::number(opcode == 0 ? ~value : value));
      }
      case 0b110:
        if (opcode == 2 && bit(31) && bits(10, 6) < bits(16, 6)) {  // lsl, ubfiz
          const unsigned shift = 64 - bits(16, 6);
          return compute(
              or_zero(0),
              Operand::shifted(or_zero(5), shift).masked(low_bits(bits(10, 6) + 1) << shift));
        }
        [[fallthrough]];
      default:
        return clobber(bits(23, 3) == 0b011 ? or_sp(0) : or_zero(0));
    }
  }

  void arithmetic() {
    const bool shifts_left = bits(21, 3) == 0;
    const Operand shifted = Operand::shifted(or_zero(16), bits(10, 6));
    if (bits(24, 5) == 0b01011 && bit(21)) {
      // The second register is extended. Its sign is not followed, so it had better be whole.
      const unsigned size = 8 << bits(13, 2);
      const Operand extended =
          Operand::shifted(or_zero(16), bits(10, 3)).masked(low_bits(size) << bits(10, 3));
      compute(bit(29) ? or_zero(0) : or_sp(0), Operand::in(or_sp(5)), add_or_subtract(),
              bit(15) && size < 64 ? Operand{} : extended);
    } else if (bits(24, 5) == 0b01011 && shifts_left) {
      compute(or_zero(0), Operand::in(or_zero(5)), add_or_subtract(), shifted);
    } else if ((code_ & 0x7fe0ffe0) == 0x2a0003e0) {  // mov
      compute(or_zero(0), Operand::in(or_zero(16)));
    } else if (bits(24, 5) == 0b01010 && shifts_left && bits(29, 2) < 2) {
      compute(or_zero(0), Operand::in(or_zero(5)), bit(29) ? Op::kOr : Op::kAnd, shifted);
    } else if (bits(21, 8) != 0b11010010) {  // ccmp has flags in that field
      clobber(or_zero(0));
    }
  }

  void go(Flow flow, Operand target) {
    out_.flow = flow;
    out_.target = target;
  }

  void control() {
    if (bits(26, 5) == 0b00101) return go(bit(31) ? Flow::kCall : Flow::kJump, relative(0, 26));
    if (bits(25, 6) == 0b011011) return go(Flow::kBranch, relative(5, 14));
    if (bits(25, 6) == 0b011010 || bits(24, 8) == 0x54) return go(Flow::kBranch, relative(5, 19));
    if (bits(25, 7) == 0b1101011) {
      constexpr Flow kFlows[] = {Flow::kJump, Flow::kCall, Flow::kReturn, Flow::kTrap};
      return go(kFlows[bits(21, 2)], Operand::in(or_sp(5) == kSp ? kLink : or_sp(5)));
    }
    if ((code_ & 0xffe0001f) == 0xd4000001) return clobber(0);  // svc
    if (bits(24, 8) == 0xd4) return go(Flow::kTrap, {});
    if (bits(21, 11) == 0b11010101001) clobber(or_zero(0));  // mrs
  }

  // Of the general register in `field`, and 2^`size` bytes.
  void transfer(bool loads, unsigned field, unsigned size, Operand place) {
    if (loads) return set(or_zero(field), place.masked(low_bits(8 << size)));
    if (size == 3) out_.assignments.push_back({place, Operand::in(or_zero(field))});
  }

  // Mode 1 moves the base register after the access, and mode 3 before it.
  uint64_t offset_with_write_back(unsigned mode, uint64_t offset) {
    if (mode & 1) set(or_sp(5), Operand::in(or_sp(5), offset));
    return mode == 1 ? 0 : offset;
  }

  void load_or_store() {
    if (bits(27, 3) == 0b101) return pair();
    if (bits(27, 3) == 0b111) return single();
    if (bits(27, 3) == 0b001) return bit(26) ? vector_structures() : exclusive();
    if (bit(26)) return;
    if (bits(24, 8) == 0x58) return set(or_zero(0), relative(5, 19).loaded());
    if (bits(24, 8) != 0xd8) clobber(or_zero(0));  // prfm names no register
  }

  void pair() {
    const unsigned size = 2 + (bit(26) ? bits(30, 2) : bits(31, 1));
    const uint64_t offset =
        offset_with_write_back(bits(23, 2), signed_bits_of(code_, 15, 7) << size);
    if (bit(26)) return;
    // ldpsw extends the sign.
    const auto place = [&](uint64_t at) { return bit(30) ? Operand{} : Operand::at(or_sp(5), at); };
    transfer(bit(22), 0, size, place(offset));
    transfer(bit(22), 10, size, place(offset + (1U << size)));
    out_.leaves_frame = bit(22) && or_sp(0) == kFp && or_sp(10) == kLink;
  }

  void single() {
    const unsigned size = bits(30, 2);
    Operand place = Operand::at(or_sp(5));
    if (bit(24)) {
      place.constant = bits(10, 12) << size;
    } else if (!bit(21)) {
      place.constant = offset_with_write_back(bits(10, 2), signed_bits_of(code_, 12, 9));
    } else if (bits(10, 2) == 2) {
      place.index = or_zero(16);
      place.scale = bit(12) ? 1U << size : 1;
    } else {
      if (bits(10, 2) == 3) clobber(or_sp(5));  // ldraa may write back
      return clobber(or_zero(0));               // an atomic operation
    }
    if (bit(26)) return;
    if (!bit(23)) return transfer(bit(22), 0, size, place);
    if (size != 3) clobber(or_zero(0));  // extends the sign, unless it is prfm
  }

  void exclusive() {
    if (bit(23) && !bit(21)) return transfer(bit(22), 0, bits(30, 2), Operand::at(or_sp(5)));
    const bool swaps_pair = bit(21) && !bit(23) && !bit(31);
    if (swaps_pair && or_sp(16) < kLink) clobber(or_sp(16) + 1);
    if (swaps_pair || bit(23) || !bit(22)) return clobber(or_zero(16));  // old value, or status
    clobber(or_zero(0));
    if (bit(21)) clobber(or_zero(10));
  }

  // HotSpot saves vector registers with these, moving the stack pointer as it goes.
  void vector_structures() {
    if (!bit(23)) return;
    constexpr uint8_t kRegisterCounts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    Operand moved = Operand::in(or_sp(5));
    moved.index = or_zero(16);
    if (moved.index == kNoRegister) moved.constant = kRegisterCounts[bits(12, 4)] << (3 + bit(30));
    set(or_sp(5), bit(24) && moved.index == kNoRegister ? Operand{} : moved);
  }

  void vector() {
    if ((code_ & 0xffa0f000) == 0x04205000) return clobber(or_sp(0));  // addvl, addpl
    for (const auto& [mask, value] : kVectorToGeneral) {
      if ((code_ & mask) == value) return clobber(or_zero(0));
    }
  }

  uint32_t code_;
  Address pc_;
  Instruction out_;
};

}  // namespace

Instruction decode_aarch64(uint32_t code, Address pc) { return Aarch64Decoding(code, pc).decode(); }

}  // namespace epitaph::hotspot
