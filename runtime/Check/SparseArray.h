#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <span>

namespace tilewright::check {

/// An array of 2^59 zeroed bytes, held in a tree like a page table. Any thread may use it at any
/// time. Unlike a container, it does not end the process when memory runs out.
template <typename T>
class SparseArray {
public:
  /// This many elements are adjacent in memory.
  static constexpr uint64_t kPageSize = (1 << 15) / sizeof(T);

  SparseArray() = default;
  SparseArray(const SparseArray &) = delete;
  SparseArray &operator=(const SparseArray &) = delete;
  ~SparseArray() { freeTree(root, kLevels); }

  /// Null if memory runs out.
  T *make(uint64_t index) { return descend(index, /*mayGrow=*/true); }
  /// Null if no element of its page was made.
  T *find(uint64_t index) { return descend(index, /*mayGrow=*/false); }

  /// Remembers the last page. So `find` may miss a page that is younger than the cursor.
  class Cursor {
  public:
    explicit Cursor(SparseArray &array) : array(array) {}
    T *make(uint64_t index) { return move(index, /*mayGrow=*/true); }
    T *find(uint64_t index) { return move(index, /*mayGrow=*/false); }

  private:
    T *move(uint64_t index, bool mayGrow) {
      if (index / kPageSize != number || (mayGrow && !page)) {
        number = index / kPageSize;
        page = array.descend(number * kPageSize, mayGrow);
      }
      return page ? page + index % kPageSize : nullptr;
    }

    SparseArray &array;
    uint64_t number = UINT64_MAX;
    T *page = nullptr;
  };

private:
  static constexpr unsigned kLevels = 4, kNodeBits = 11;

  static void *child(void *&slot, size_t bytes, bool mayGrow) {
    std::atomic_ref shared(slot);
    void *present = shared.load();
    if (present || !mayGrow)
      return present;
    void *fresh = std::calloc(1, bytes);
    if (shared.compare_exchange_strong(present, fresh))
      return fresh;
    std::free(fresh);
    return present;
  }

  T *descend(uint64_t index, bool mayGrow) {
    void **slot = &root;
    for (unsigned level = kLevels; level-- > 0;) {
      auto **node = static_cast<void **>(child(*slot, sizeof(void *) << kNodeBits, mayGrow));
      if (!node)
        return nullptr;
      slot = node + (index / kPageSize >> (level * kNodeBits)) % (1U << kNodeBits);
    }
    auto *page = static_cast<T *>(child(*slot, sizeof(T) * kPageSize, mayGrow));
    return page ? page + index % kPageSize : nullptr;
  }

  static void freeTree(void *node, unsigned levels) {
    if (node && levels > 0)
      for (void *below : std::span(static_cast<void **>(node), 1U << kNodeBits))
        if (below)
          freeTree(below, levels - 1);
    std::free(node);
  }

  void *root = nullptr;
};

} // namespace tilewright::check
