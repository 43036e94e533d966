// What Debian's build of LLVM takes from a glibc newer than 2.28. None of it is exported.

#include <stddef.h>
#include <stdint.h>
#include <sys/random.h>
#include <time.h>

// 0 is always a safe answer: reference counts then change atomically.
char __libc_single_threaded = 0;

// LLVM makes names of temporary files with this, and tries again if one is taken.
uint32_t arc4random(void) {
  uint32_t bits = 0;
  if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) == sizeof bits)
    return bits;
  struct timespec now = {0};
  clock_gettime(CLOCK_REALTIME, &now);
  return (uint32_t)now.tv_nsec;
}

// LLVM's timers report the heap's size from this. They leave the column out if it is 0.
struct mallinfo2 {
  size_t fields[10];
};
struct mallinfo2 mallinfo2(void) { return (struct mallinfo2){0}; }
