// RUN: tilewright-opt %s --tw-pipes-to-coroutines | FileCheck %s

// CHECK-LABEL: @kernel
//       CHECK: %[[MEMORY:.*]] = memref.alloc
//       CHECK: scf.while
//   CHECK-NOT:   {{scf.for|scf.while|tw.wait|tw.commit}}
//       CHECK:   tw.fail ["{{.*}}release without a wait: the reader does not hold stage {} of pipe 'ring'"]
//   CHECK-NOT:   {{scf.for|scf.while|tw.wait|tw.commit}}
//       CHECK:   scf.condition
//       CHECK: tw.fail ["{{.*}}deadlock: the reader waits for stage {} of pipe 'ring'
//  CHECK-SAME:     deadlock: the writer acquires stage {} of pipe 'ring'
//       CHECK: memref.dealloc %[[MEMORY]]
tt.func public @kernel(%n: i32, %phase: i1) {
  %pipe = tw.pipe "ring"() capacity 4 readers [""]
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tw.warp_specialize warps [1] registers [24] {
    scf.for %i = %c0 to %n step %c1 : i32 {
      %closed = tw.wait %pipe[%i, %phase] reader 0
      tw.release %pipe[%i, %phase] reader 0
    }
    tw.finish
  }, {
    tw.acquire %pipe[%c0, %phase]
    tw.commit %pipe[%c0, %phase]
    tw.finish
  }
  tt.return
}
