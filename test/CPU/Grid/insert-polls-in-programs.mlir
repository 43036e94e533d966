// RUN: tilewright-opt %s --tw-loop-over-programs --tw-insert-polls | FileCheck %s

// A loop of unknown length polls. Neither a short loop nor a short program does.
// CHECK-LABEL: @loops
// CHECK-NOT:   tw.poll
// CHECK:       scf.for %{{.*}} = %c0 to %arg0
// CHECK-NEXT:    tw.poll
// CHECK-NOT:   tw.poll
func.func @loops(%n: index, %x: i32, %y: i32, %z: i32, %width: i32, %height: i32, %depth: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %n step %c1 {}
  scf.for %i = %c0 to %c8 step %c1 {}
  return
}

// Programs that each fill a million lanes poll more often than once in 1,024.
// CHECK-LABEL: @long_program
// CHECK:       scf.for {{.*}} iter_args
// CHECK-NEXT:    tw.poll every 4
func.func @long_program(%value: f32, %block: tensor<1048576xf32>,
                        %x: i32, %y: i32, %z: i32, %width: i32, %height: i32, %depth: i32) {
  %filled = linalg.fill ins(%value : f32) outs(%block : tensor<1048576xf32>) -> tensor<1048576xf32>
  return
}
