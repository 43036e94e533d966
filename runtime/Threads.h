// Which threads run a grid.
//
// Two spinning pools on the same cores ruin each other, so if the process has an OpenMP runtime
// (PyTorch's, usually) we borrow its threads. Otherwise, and in a forked child, where libgomp would
// wait for threads that no longer exist, we keep a pool of our own.

#pragma once

namespace tilewright::runtime {

using Work = void (*)(void *context, bool isCaller);

/// Adopts an OpenMP runtime if one has been loaded. Too slow to call for each launch.
void findOpenMp();

/// TILEWRIGHT_THREADS if it is set, else PyTorch's or OpenMP's count, else the processors that we
/// may use.
int threadCount();

/// Calls `work` on this thread and on up to `threads - 1` others, and waits for those calls. The
/// others may come late or not at all.
void runOnThreads(int threads, Work work, void *context);

} // namespace tilewright::runtime
