// RUN: tilewright-opt %s --tw-import-pipes | FileCheck %s

// CHECK-LABEL: @kernel
//  CHECK-NEXT: %[[BUFFER:.*]] = tw.alloc tensor<2x16xf32> staged
//  CHECK-NEXT: %[[PIPE:.*]] = tw.pipe "ring"(%[[BUFFER]]) capacity 2 readers [""]
//       CHECK: %[[RESULT:.*]] = tw.warp_specialize warps [1] registers [24] -> i1 {
//  CHECK-NEXT:   %[[CLOSED:.*]] = tw.wait %[[PIPE]][%arg0, %arg1] reader 0
//  CHECK-NEXT:   tw.finish %[[CLOSED]]
//  CHECK-NEXT: }, {
//  CHECK-NEXT:   tw.commit %[[PIPE]][%arg0, %arg1] closing
//       CHECK: tt.assert %[[RESULT]]
//   CHECK-NOT: tt.func
tt.func public @kernel(%stage: i32, %phase: i1) {
  %c0 = arith.constant 0 : i32
  %buffer = tt.extern_elementwise %c0 {symbol = "tw.alloc", libpath = "nullary", pure = false,
      libname = "{contents = tensor<2x16xf32>}"} : (i32) -> i32
  %pipe = tt.extern_elementwise %buffer {symbol = "tw.pipe", libpath = "", pure = false,
      libname = "{label = \"ring\", capacity = 2 : i32, readers = [\"\"]}"} : (i32) -> i32
  %0 = tt.extern_elementwise %c0 {symbol = "tw.warp_specialize", libpath = "nullary", pure = false,
      libname = "{warps = array<i32: 1>, registers = array<i32: 24>}"} : (i32) -> i32
  %closed = tt.call @read(%pipe, %stage, %phase) : (i32, i32, i1) -> i1
  tt.call @write(%pipe, %stage, %phase) : (i32, i32, i1) -> ()
  tt.assert %closed, "open" : i1
  tt.return
}

tt.func private @read(%pipe: i32, %stage: i32, %phase: i1) -> i1 {
  %closed = tt.extern_elementwise %pipe, %stage, %phase {symbol = "tw.wait", libpath = "",
      libname = "{reader = 0 : i32}", pure = false} : (i32, i32, i1) -> i1
  tt.return %closed : i1
}

tt.func private @write(%pipe: i32, %stage: i32, %phase: i1) {
  %0 = tt.extern_elementwise %pipe, %stage, %phase {symbol = "tw.commit", libpath = "",
      libname = "{closing}", pure = false} : (i32, i32, i1) -> i1
  tt.return
}
