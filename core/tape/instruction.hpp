#pragma once

// The machine that a tape runs on. It has an accumulator, two slots and a spill area, each holding one
// value for every row of a tile. An instruction has two steps:
//
//   1. Optionally, start a subtree: load a column into the accumulator, after saving the old value if needed.
//   2. Apply an operator to the accumulator and, if it takes two, to an operand on its left or right.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "core/operators/operators.hpp"

namespace gptape {

inline constexpr int kSlots = 2;

// With the needier operand first, a tree keeps at most log2(leaves) values waiting.
inline constexpr int kMaxSpills = std::bit_width(kMaxTreeNodes);

enum class Start : std::uint8_t { kNone, kLoad, kSaveToSlot0, kSaveToSlot1 };

enum class Operand : std::uint8_t { kColumn, kConstant, kSlot0, kSlot1 };

// A handler is the number that a GPU dispatches on. Each arithmetic operator has one for each operand on
// each side, and all other operators of two operands share another eight.
inline constexpr unsigned kReversed = 4;  // The operand is on the left.
inline constexpr unsigned kFormCount = 8;
inline constexpr unsigned kGeneralFamily = 4;

constexpr unsigned family_of(Op op) {
  return std::min(static_cast<unsigned>(op) - static_cast<unsigned>(Op::kAdd), unsigned{kGeneralFamily});
}

constexpr unsigned handler_of(Op op, Operand operand, bool reversed) {
  return family_of(op) * kFormCount + (reversed ? kReversed : 0) + static_cast<unsigned>(operand);
}

enum Handler : std::uint8_t {
  kUnary = (kGeneralFamily + 1) * kFormCount,
  kSpill,   // spill[payload] = accumulator
  kReload,  // slot 0 = spill[payload]
  kEnd,     // The accumulator is the program's result.
};

template <class T>
struct alignas(8) Instruction {
  // Bits 0-5: the handler. 6-7: the Start. 8-15: the operator. 16-31: the column that a Start loads.
  std::uint32_t head;
  // The first is the operand's column, a place in the spill area, or a float constant. A double follows it.
  std::array<std::uint32_t, sizeof(T) == 4 ? 1 : 3> words;

  static constexpr std::size_t kConstantWord = sizeof(T) == 4 ? 0 : 1;
  static constexpr unsigned kStartShift = 6;
  static constexpr unsigned kStartMask = 3U << kStartShift;

  // `datum` is the payload, or a constant's bits.
  static Instruction make(unsigned handler, Op op, Bits<T> datum = 0) {
    Instruction instruction{handler | static_cast<unsigned>(op) << 8U, {static_cast<std::uint32_t>(datum)}};
    std::memcpy(&instruction.words[kConstantWord], &datum, sizeof datum);
    return instruction;
  }

  void start_with(unsigned column) { head |= column << 16U | static_cast<unsigned>(Start::kLoad) << kStartShift; }
  // After start_with().
  void save_to(unsigned slot) { head += (1 + slot) << kStartShift; }
  // In the order in which they are read.
  void change_columns(const auto& change) {
    if (start() != Start::kNone) head = (head & 0xFFFFU) | change(start_column()) << 16U;
    if (has_column_operand()) words[0] = words[kConstantWord] = change(payload());
  }

  [[nodiscard]] constexpr unsigned handler() const { return head % (1U << kStartShift); }
  [[nodiscard]] constexpr Start start() const { return static_cast<Start>((head & kStartMask) >> kStartShift); }
  [[nodiscard]] constexpr Op op() const { return static_cast<Op>(head >> 8U); }
  [[nodiscard]] constexpr unsigned start_column() const { return head >> 16U; }
  [[nodiscard]] constexpr unsigned payload() const { return words[0]; }

  [[nodiscard]] constexpr bool saves_accumulator() const { return start() > Start::kLoad || handler() == kSpill; }
  [[nodiscard]] constexpr bool is_binary() const { return handler() < kUnary; }
  [[nodiscard]] constexpr Operand operand() const { return static_cast<Operand>(head % kReversed); }
  [[nodiscard]] constexpr bool is_reversed() const { return (head & kReversed) != 0; }
  [[nodiscard]] constexpr bool has_column_operand() const { return is_binary() && operand() == Operand::kColumn; }
  [[nodiscard]] constexpr T constant() const {
    return std::bit_cast<T>(
        static_cast<Bits<T>>(std::uint64_t{words[2 * kConstantWord]} << 32U | words[kConstantWord]));
  }

  bool operator==(const Instruction&) const = default;
};

static_assert(sizeof(Instruction<float>) == 8 && sizeof(Instruction<double>) == 16);

}  // namespace gptape
