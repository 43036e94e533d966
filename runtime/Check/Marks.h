// A number for each element of memory, which starts as 0. Any thread may use it at any time.
//
// Neighbours nearly always get the same number, so a *line* of 16 elements has one word: a number,
// and a bit for each element that has it. After elements 0 to 9 are marked with 7, the word is
// {7, 0x03FF}, and marking all with 8 makes it {8, 0xFFFF}. Each takes one atomic operation.
//
// Marking only elements 10 to 15 with 8 would need two numbers, and *splits* the line. Its word
// then never changes again, and later marks go to a cell for each element. The word still speaks
// for the cells that are 0. So a split copies nothing, and needs no lock.

#pragma once

#include "Check/SparseArray.h"

#include <algorithm>
#include <bit>

namespace tilewright::check {

class Marks {
  static constexpr unsigned kLineSize = 16;

  struct alignas(uint64_t) Line {
    uint32_t number;
    uint16_t members, isSplit;

    bool operator==(const Line &) const = default;
    uint32_t numberOf(unsigned member) const { return members >> member & 1 ? number : 0; }
  };

public:
  /// Serves one access. It may miss what another thread marks after it was made.
  ///
  /// Its functions call `meet(number, first, members)` for the marks that they find, in ascending
  /// order. Bit `k` of `members` stands for the element `first + k`. They give false as soon as
  /// `meet` does.
  class Cursor {
  public:
    explicit Cursor(Marks &marks) : lines(marks.lines), cells(marks.cells) {}

    template <typename Meet>
    bool visit(uint64_t first, uint64_t count, Meet meet) {
      return allLines(first, count, [&](uint64_t start, uint16_t members) {
        Line *word = lines.find(start / kLineSize);
        Line line = word ? std::atomic_ref(*word).load() : Line{};
        uint32_t *own = line.isSplit ? cells.find(start) : nullptr;
        if (!own)
          return !(members &= line.members) || meet(line.number, start, members);
        return allMembers(members, [&](unsigned member) {
          uint32_t number = std::atomic_ref(own[member]).load();
          number = number ? number : line.numberOf(member);
          return !number || meet(number, start + member, 1);
        });
      });
    }

    /// Gives `number` to each element that has none, or whose number `yields`. `meet` sees the
    /// other numbers that they had. Also gives false if memory runs out.
    template <typename Yields, typename Meet>
    bool mark(uint64_t first, uint64_t count, uint32_t number, Yields yields, Meet meet) {
      return allLines(first, count, [&](uint64_t start, uint16_t members) {
        Line *word = lines.make(start / kLineSize);
        if (!word)
          return false;
        std::atomic_ref shared(*word);
        Line line = shared.load(), next;
        do
          next = marked(line, members, number, yields);
        while (next != line && !shared.compare_exchange_weak(line, next));
        if (!next.isSplit)
          return line.number == number || !(members &= line.members) ||
                 meet(line.number, start, members);

        uint32_t *own = cells.make(start);
        return own && allMembers(members, [&](unsigned member) {
                 std::atomic_ref cell(own[member]);
                 auto orLines = [&](uint32_t held) { return held ? held : line.numberOf(member); };
                 uint32_t last = orLines(cell.load());
                 if (last != number && (!last || yields(last)))
                   last = orLines(cell.exchange(number));
                 return !last || last == number || meet(last, start + member, 1);
               });
      });
    }

  private:
    SparseArray<Line>::Cursor lines;
    SparseArray<uint32_t>::Cursor cells;
  };

  /// Whether `test` holds for the place of each bit of `members`.
  template <typename Test>
  static bool allMembers(unsigned members, Test test) {
    for (; members != 0; members &= members - 1)
      if (!test(std::countr_zero(members)))
        return false;
    return true;
  }

private:
  template <typename Test>
  static bool allLines(uint64_t first, uint64_t count, Test test) {
    for (uint64_t end = first + count; first < end;) {
      uint64_t start = first - first % kLineSize, stop = std::min(end, start + kLineSize);
      if (!test(start, (1U << (stop - start)) - (1U << (first - start))))
        return false;
      first = stop;
    }
    return true;
  }

  template <typename Yields>
  static Line marked(Line line, uint16_t members, uint32_t number, Yields yields) {
    if (line.isSplit)
      return line;
    if (line.members == 0 || line.number == number)
      return {number, static_cast<uint16_t>(line.members | members), false};
    uint16_t kept = yields(line.number) ? line.members & ~members : line.members;
    if (kept == 0)
      return {number, members, false};
    return {line.number, line.members, (members & ~kept) != 0};
  }

  SparseArray<Line> lines;
  SparseArray<uint32_t> cells;
};

} // namespace tilewright::check
