#include "softmax.h"

#include <math.h>
#include <stdio.h>

enum { ROWS = 500, COLUMNS = 781 };

static float x[ROWS][COLUMNS], out[ROWS][COLUMNS];

int main(void) {
  for (int row = 0; row < ROWS; ++row)
    for (int column = 0; column < COLUMNS; ++column)
      x[row][column] = 4 * sinf((float)(row * COLUMNS + column));

  const char *error = softmax_launch(ROWS, 1, 1, &x[0][0], &out[0][0], COLUMNS);
  if (error) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }

  int right = 0;
  for (int row = 0; row < ROWS; ++row) {
    double sum = 0;
    for (int column = 0; column < COLUMNS; ++column)
      sum += exp(x[row][column]);
    for (int column = 0; column < COLUMNS; ++column)
      right += fabs(out[row][column] * sum / exp(x[row][column]) - 1) < 1e-5;
  }
  printf("%d of %d values are right\n", right, ROWS * COLUMNS);
  return right != ROWS * COLUMNS;
}
