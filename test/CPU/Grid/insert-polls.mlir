// RUN: tilewright-opt %s --tw-insert-polls | FileCheck %s

// Only the loop whose length is unknown polls.
// CHECK-NOT:  tw.poll
// CHECK:      scf.for {{.*}} to %arg0
// CHECK-NEXT:   tw.poll
func.func @two_loops(%steps: index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %eight = arith.constant 8 : index
  scf.for %i = %zero to %eight step %one {
  }
  scf.for %i = %zero to %steps step %one {
  }
  return
}
