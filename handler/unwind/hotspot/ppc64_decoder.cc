// Opcodes are those of the Power ISA's maps, up to POWER9. Bits count from the lowest here.
#include <algorithm>

#include "handler/target/registers.h"
#include "handler/unwind/hotspot/decoder.h"

namespace epitaph::hotspot {
namespace {

using Flow = Instruction::Flow;
using Op = Assignment::Op;

constexpr uint8_t kSp = 1;
constexpr uint8_t kLink = Registers::kPpc64Link;
constexpr uint8_t kCounter = Registers::kPpc64Counter;
constexpr uint32_t kNop = 0x60000000;
constexpr uint32_t kAlwaysTraps = 31;

// Under opcode 31 most instructions write RT. These write RA: logic, shifts, counts of bits, sign
// extensions and moves from vector registers.
constexpr uint16_t kWriteRa[] = {24,  26,  27,  28,  51,  58,  60,  115, 122, 124, 154, 155, 186,
                                 187, 219, 252, 284, 307, 316, 378, 412, 476, 506, 508, 536, 538,
                                 539, 570, 792, 794, 824, 826, 827, 890, 891, 922, 954, 986};
// These write no general register: comparisons, moves to other registers, and a store.
constexpr uint16_t kWriteNothing[] = {0, 32, 144, 179, 192, 211, 224, 243, 403, 435, 576, 660};
// Nor do these columns of its map, which hold vector accesses, barriers and cache hints.
constexpr uint16_t kColumnsThatWriteNothing[] = {6, 7, 12, 13, 22};
constexpr uint16_t kByteReversedLoads[] = {534, 790};

class Ppc64Decoding {
 public:
  Ppc64Decoding(uint32_t code, Address pc) : code_(code), pc_(pc), out_{.next = pc + 4} {}

  Instruction decode() && {
    primary();
    return std::move(out_);
  }

 private:
  uint32_t bits(unsigned low, unsigned count) const { return bits_of(code_, low, count); }
  uint8_t rt() const { return bits(21, 5); }  // also RS, the source of logic and of stores
  uint8_t ra() const { return bits(16, 5); }
  uint8_t rb() const { return bits(11, 5); }
  uint8_t ra_or_zero() const { return ra() == 0 ? kNoRegister : ra(); }
  uint64_t immediate() const { return signed_bits_of(code_, 0, 16); }

  void clobber(uint8_t number) { out_.clobbered |= uint64_t{1} << number; }
  void set(uint8_t number, Operand left, Op op = Op::kAdd, Operand right = Operand::number(0)) {
    out_.assignments.push_back({Operand::in(number), left, op, right});
  }

  void primary() {
    if (code_ == kNop) return;
    const uint32_t opcode = bits(26, 6);
    switch (opcode) {
      case 0:
      case 1:  // the prefix of a POWER10 instruction, which is not followed
        return trap_if(true);
      case 2:  // tdi
      case 3:  // twi
        return trap_if(rt() == kAlwaysTraps);
      case 4:  // of the vector instructions, only maddld, vclzlsbb and vextublx and their kin
        if (bits(2, 4) == 12 || bits(0, 11) == 1538 || (bits(0, 11) & 0x63f) == 0x60d) {
          clobber(rt());
        }
        return;
      case 7:  // mulli
        return clobber(rt());
      case 8:  // subfic
        return set(rt(), Operand::number(immediate()), Op::kSubtract, Operand::in(ra()));
      case 12:  // addic
      case 13:
        return set(rt(), Operand::in(ra(), immediate()));
      case 14:  // addi
      case 15:
        return set(rt(), Operand::in(ra_or_zero(), immediate() << (opcode & 1) * 16));
      case 16:
        return branch(Operand::number((bits(1, 1) ? 0 : pc_.value()) + (immediate() & ~3)), rt());
      case 17:  // sc
        return clobber(3);
      case 18:
        return branch(
            Operand::number((bits(1, 1) ? 0 : pc_.value()) + signed_bits_of(code_, 2, 24) * 4));
      case 19:
        if (bits(1, 10) == 16) return branch(Operand::in(kLink), rt());
        if (bits(1, 10) == 528) return branch(Operand::in(kCounter), rt());
        if (bits(1, 5) == 2) clobber(rt());  // addpcis
        return;
      case 20:  // rotations of words
      case 21:
      case 23:
      case 26:  // xori
      case 27:
        return clobber(ra());
      case 24:  // ori
      case 25:
      case 28:  // andi.
      case 29:
        return set(ra(), Operand::in(rt()), opcode < 28 ? Op::kOr : Op::kAnd,
                   Operand::number(uint64_t{bits(0, 16)} << (opcode & 1) * 16));
      case 30:
        return rotate();
      case 31:
        return extended();
      case 56:  // lq
        clobber(rt() | 1);
        return clobber(rt());
      case 58:
      case 62:
        if (bits(1, 1)) return opcode == 58 ? clobber(rt()) : void();  // lwa, stq
        return word_access(opcode == 58, bits(0, 1), Operand::in(ra_or_zero(), immediate() & ~3));
      default:
        if (opcode >= 32 && opcode < 56) {
          narrow_access(opcode - 32, Operand::in(ra_or_zero(), immediate()));
        }
    }
  }

  void trap_if(bool always) { out_.flow = always ? Flow::kTrap : Flow::kNext; }

  void branch(Operand target, uint32_t condition = 0b10100) {
    if (!(condition & 0b100)) clobber(kCounter);
    const bool always = (condition & 0b10100) == 0b10100;
    out_.target = target;
    if (bits(0, 1)) {
      out_.flow = Flow::kCall;
    } else if (always) {
      out_.flow = target.base == kLink ? Flow::kReturn : Flow::kJump;
    } else if (target.is_number()) {
      out_.flow = Flow::kBranch;
    }
  }

  // Followed where the rotation is a shift to the left or only a mask.
  void rotate() {
    const unsigned shift = bits(11, 5) | bits(1, 1) << 5;
    const unsigned edge = bits(6, 5) | bits(5, 1) << 5;
    const Operand shifted = Operand::shifted(rt(), shift);
    const uint32_t form = bits(2, 3);
    if (form == 1 && edge + shift < 64) return set(ra(), shifted.masked(kAllBits << (63 - edge)));
    if ((form == 0 && shift == 0) || (form == 2 && edge + shift < 64)) {
      return set(ra(), shifted.masked(kAllBits >> edge));
    }
    clobber(ra());
  }

  void word_access(bool loads, bool updates, Operand address) {
    if (updates) set(ra(), address);
    if (loads) return set(rt(), address.loaded());
    out_.assignments.push_back({address.loaded(), Operand::in(rt())});
  }

  // The rows run from lwz to stfdu in the same order with and without an index register.
  void narrow_access(uint32_t row, Operand address) {
    constexpr uint32_t kLoadMany = 14;
    if (row == kLoadMany) out_.clobbered |= uint32_t{~0U << rt()};
    if (row / 2 == kLoadMany / 2) return;
    if (row & 1) set(ra(), address);
    constexpr uint64_t kMasks[] = {0xffff'ffff, 0xff, 0, 0, 0xffff};
    if (row / 2 == std::size(kMasks)) clobber(rt());  // lha extends the sign
    if (row / 2 < std::size(kMasks) && kMasks[row / 2] != 0) {
      set(rt(), address.loaded().masked(kMasks[row / 2]));
    }
  }

  void extended() {
    const uint32_t opcode = bits(1, 10);
    const Operand indexed{.kind = Operand::Kind::kValue, .base = ra_or_zero(), .index = rb()};
    // Special registers 8 and 9.
    const uint8_t special = bits(11, 10) == 256 ? kLink : bits(11, 10) == 288 ? kCounter : 0;
    switch (opcode) {
      case 4:   // tw
      case 68:  // td
        return trap_if(rt() == kAlwaysTraps);
      case 21:  // ldx
      case 53:
      case 149:  // stdx
      case 181:
        return word_access(opcode < 149, opcode & 32, indexed);
      case 373:  // lwaux
        clobber(ra());
        return clobber(rt());
      case 40:  // subf
        return set(rt(), Operand::in(rb()), Op::kSubtract, Operand::in(ra()));
      case 104:  // neg
        return set(rt(), Operand::number(0), Op::kSubtract, Operand::in(ra()));
      case 266:  // add
        return set(rt(), Operand::in(ra()), Op::kAdd, Operand::in(rb()));
      case 444:  // or, which is also mr
        if (rt() != rb()) return set(ra(), Operand::in(rt()), Op::kOr, Operand::in(rb()));
        out_.leaves_frame = ra() == kSp && rt() != kSp;
        return set(ra(), Operand::in(rt()));
      case 339:  // mfspr
        return set(rt(), special ? Operand::in(special) : Operand{});
      case 467:  // mtspr
        return special ? set(special, Operand::in(rt())) : void();
      default:
        break;
    }
    const auto among = [](const auto& all, uint32_t one) { return std::ranges::count(all, one); };
    if (opcode % 32 == 23 && opcode / 32 < 24) return narrow_access(opcode / 32, indexed);
    if (among(kWriteRa, opcode)) return clobber(ra());
    const bool silent = opcode % 32 == 23 || among(kColumnsThatWriteNothing, opcode % 32) ||
                        among(kWriteNothing, opcode);
    if (!silent || among(kByteReversedLoads, opcode)) clobber(rt());
  }

  uint32_t code_;
  Address pc_;
  Instruction out_;
};

}  // namespace

Instruction decode_ppc64(uint32_t code, Address pc) { return Ppc64Decoding(code, pc).decode(); }

}  // namespace epitaph::hotspot
