// What compiled kernels and the runtime agree on.

#pragma once

#include <cstdint>

namespace tilewright::runtime {

/// A launch as one thread sees it. Kernels only pass it back to the runtime.
struct Launch;

/// Runs the programs [begin, end) of a grid in ascending order, x fastest. Each kernel argument
/// lies in the low bytes of one slot of `arguments`. `scratch` belongs to this call, and unless
/// the kernel may wait, it is as the last call with this `launch` left it.
/// Returns 0, or 1 as soon as a program has failed or was cut short.
using KernelEntry = int32_t (*)(const uint64_t *arguments, const int32_t *grid, int64_t begin,
                                int64_t end, void *scratch, Launch *launch);

/// A kernel's object file defines `<name>`, its entry, and `<name><kScratchSuffix>`, an int64_t:
/// the bytes of scratch memory that it needs.
inline constexpr char kScratchSuffix[] = "_scratch_bytes";
inline constexpr int64_t kScratchAlignment = 64;

/// The limits of `tw_runtime_recall`: its slots, the words of its key and the size of its
/// directory.
inline constexpr int32_t kMostKeptTiles = 1024, kLongestTileKey = 32;
inline constexpr int64_t kTileDirectoryBytes = 140 << 10;

/// The limit of `tw_runtime_lock`.
inline constexpr int32_t kMostLockedBuffers = 32;

/// How `tw_runtime_print` reads its `bits`. Integers arrive extended, and floats as a double.
enum class PrintKind : int32_t { Nothing, Signed, Unsigned, Float, Hex };

} // namespace tilewright::runtime

extern "C" {

/// Records the first failure of a launch. `message` starts with the kernel's file and line.
void tw_runtime_fail(tilewright::runtime::Launch *launch, const char *message);

/// The same, with numbers. `lines` holds one string after another, and then an empty one. Line `i`
/// is left out if `numbers[i]` is negative, and otherwise shows it in place of its last `{}`.
void tw_runtime_fail_with(tilewright::runtime::Launch *launch, const char *lines,
                          const int32_t *numbers);

/// Called now and then by a long loop. Nonzero if the program must end: see `tw.poll`.
int32_t tw_runtime_poll(tilewright::runtime::Launch *launch);

/// `tw.spin`, `tw.observe` and `tw.advance`, which only a kernel that `mayWait` calls. The first is
/// nonzero if the program must end. `deadlock` has three lines for `tw_runtime_fail_with`: one for
/// the seconds waited, one for the most programs that may wait, and one of advice.
int32_t tw_runtime_spin(tilewright::runtime::Launch *launch, const char *deadlock);
void tw_runtime_observe(tilewright::runtime::Launch *launch, const char *value, int64_t bytes);
void tw_runtime_advance(tilewright::runtime::Launch *launch);

/// `tw.lock` and `tw.unlock`, for the bytes from `first` to `last`.
int32_t tw_runtime_lock(tilewright::runtime::Launch *launch, int32_t buffer, uint64_t first,
                        uint64_t last, int32_t isFirstLive, uint64_t later);
void tw_runtime_unlock(uint64_t first, uint64_t last);
/// A kernel whose atomics take no lock calls this first.
void tw_runtime_begin_lock_free(tilewright::runtime::Launch *launch);

/// `tw.recall`, for a `pool` below 32. Gives twice the number of the slot for `key`, and one more
/// if the tile is there already. Slots count from 1, and 0 is for a tile that is not worth keeping.
int32_t tw_runtime_recall(tilewright::runtime::Launch *launch, int32_t pool, void *directory,
                          int32_t slots, const int32_t *key, int32_t words);

/// For PTX that reads a clock.
int64_t tw_runtime_nanoseconds();

/// Prints one lane. `program` has three ids, `lane` has `rank` indices, and `width` is the
/// original width of the value in bits.
void tw_runtime_print(const char *prefix, const int32_t *program, const int32_t *lane, int32_t rank,
                      tilewright::runtime::PrintKind kind, int32_t width, uint64_t bits);
}
