/* The C API of libtilewright. Every function may be called from any thread. */

#ifndef TILEWRIGHT_TILEWRIGHT_H
#define TILEWRIGHT_TILEWRIGHT_H

#include <stddef.h>
#include <stdint.h>

#define TW_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Compiling */

typedef struct tw_result tw_result;

/* Runs the named pipeline on `size` bytes of IR. `options` is NULL, or "key=value" strings followed
 * by NULL. Always gives a result, which the caller frees.
 *
 *   "cpu-llvm"    TTIR in either form to optimized LLVM IR. Options: cpu (a level, as in
 *                 TILEWRIGHT_CPU), fp-fusion and line-tables (0 or 1), dump (1 prints the IR after
 *                 each pass), portable (1 tunes for no processor, and drops folders from paths).
 *   "cpu-object"  That LLVM IR to an object file.
 *   "linalg"      TTIR in either form to a module in upstream dialects. Option: name, as below.
 *   "guard-divrem"  LLVM IR to LLVM IR whose integer divisions are all defined. Option: name (what
 *                 errors call the source).
 *   "nvidia-ttir", "nvidia-ttgir"  TTIR or TTGIR for an NVIDIA GPU, in generic form, to the same
 *                 optimized; or to nothing if it is best left alone. Option: warps (num_warps).
 *   "nvidia-questions"  For Tilewright's own launcher, as is the option "answers" of "nvidia-ttir".
 *   "nvidia-split-pipes"  TTIR that uses tilewright.tle to several modules of TTIR, between lines
 *                 of "// -----": the kernel, and its workers with their warps as `tw.warps`.
 *   "nvidia-join-pipes"  The TTGIR of those modules, separated likewise, to TTGIR for Hopper.
 *                 Option: triton (the minor version of the Triton that will read it; 6 by default).
 *   "cpu-target"  Nothing to the level and the processor that "cpu-llvm" compiles for. */
TW_API tw_result *tw_translate(const char *pipeline, const char *source, size_t size,
                               const char *const *options);

/* NULL on success. Otherwise the cause, after the kernel's file and line where there is one. */
TW_API const char *tw_result_error(const tw_result *result);
TW_API const char *tw_result_output(const tw_result *result, size_t *size);
/* What the passes had to say about their choices, one remark a line. */
TW_API const char *tw_result_remarks(const tw_result *result);
TW_API void tw_result_free(tw_result *result);

/* Running */

typedef struct tw_kernel tw_kernel;

/* Links the output of "cpu-object" into this process, if the processor has its instructions. On
 * failure returns NULL, and sets `*error` to a result that the caller frees. */
TW_API tw_kernel *tw_kernel_load(const char *object, size_t size, tw_result **error);
/* Unloads the kernel, which must not be running. */
TW_API void tw_kernel_free(tw_kernel *kernel);

/* Runs a grid and waits for it. Each argument of the TTIR function lies in the low bytes of one
 * slot of `arguments`. Unless it is NULL, `interrupted(context)` is called on this thread a few
 * times a second, and a nonzero answer ends the launch. Returns NULL, or why the launch stopped:
 * text that lives as long as the kernel. */
TW_API const char *tw_kernel_launch(tw_kernel *kernel, const int32_t grid[3],
                                    const uint64_t *arguments, int (*interrupted)(void *),
                                    void *context);

/* How many threads share a grid launched from this one. */
TW_API int tw_thread_count(void);

/* Runs the `tilewright-opt` command and returns its exit status. */
TW_API int tw_opt_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif
