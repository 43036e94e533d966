#include <tilewright/tilewright.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 100000, BLOCK = 256 };

static void check(const char *error) {
  if (error) {
    fprintf(stderr, "%s\n", error);
    exit(1);
  }
}

static tw_kernel *compile(const char *ttir, size_t size) {
  tw_result *llvm = tw_translate("cpu-llvm", ttir, size, NULL);
  check(tw_result_error(llvm));
  const char *text = tw_result_output(llvm, &size);
  tw_result *object = tw_translate("cpu-object", text, size, NULL);
  check(tw_result_error(object));
  const char *bytes = tw_result_output(object, &size);

  tw_result *failure = NULL;
  tw_kernel *kernel = tw_kernel_load(bytes, size, &failure);
  check(kernel ? NULL : tw_result_error(failure));
  tw_result_free(object);
  tw_result_free(llvm);
  return kernel;
}

int main(int argc, char **argv) {
  static char ttir[1 << 16];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  check(file ? NULL : "usage: main axpy.ttir");
  tw_kernel *kernel = compile(ttir, fread(ttir, 1, sizeof ttir, file));
  fclose(file);

  static float x[COUNT], y[COUNT];
  for (int i = 0; i < COUNT; ++i)
    x[i] = y[i] = (float)i;

  /* Each argument lies in the low bytes of its slot. */
  float a = 2;
  uint64_t arguments[] = {0, (uintptr_t)x, (uintptr_t)y, COUNT};
  memcpy(&arguments[0], &a, sizeof a);
  int32_t grid[] = {(COUNT + BLOCK - 1) / BLOCK, 1, 1};
  check(tw_kernel_launch(kernel, grid, arguments, NULL, NULL));
  tw_kernel_free(kernel);

  int right = 0;
  for (int i = 0; i < COUNT; ++i)
    right += y[i] == 3 * x[i];
  printf("%d of %d values are right\n", right, COUNT);
  return right != COUNT;
}
