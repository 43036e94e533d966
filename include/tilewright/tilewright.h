/* The C API of libtilewright. */

#ifndef TILEWRIGHT_TILEWRIGHT_H
#define TILEWRIGHT_TILEWRIGHT_H

#define TW_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Runs the `tilewright-opt` command and returns its exit status. */
TW_API int tw_opt_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif
