// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{needs dimensions that are powers of two}}
%buffer = tw.alloc tensor<3x48xf32> staged

// -----

%buffer = tw.alloc tensor<3x16xf32> staged
// expected-error @below {{needs fields that are staged buffers of 4 slots}}
%pipe = tw.pipe "ring"(%buffer) capacity 4 readers [""]

// -----

tt.func @unknown_reader(%stage: i32, %phase: i1) {
  %pipe = tw.pipe "ring"() capacity 2 readers ["left", "right"]
  // expected-error @below {{names a reader that pipe 'ring' lacks}}
  %closed = tw.wait %pipe[%stage, %phase] reader 2
  tt.return
}

// -----

tt.func @closed_one_shot(%stage: i32, %phase: i1) {
  %pipe = tw.pipe "once"() capacity 1 readers [""] one_shot
  // expected-error @below {{does not apply to a one-shot pipe}}
  tw.commit %pipe[%stage, %phase] closing
  tt.return
}

// -----

tt.func @stage_beyond_capacity(%phase: i1) {
  %pipe = tw.pipe "ring"() capacity 2 readers [""]
  %stage = arith.constant 2 : i32
  // expected-error @below {{uses stage 2 of 2}}
  tw.acquire %pipe[%stage, %phase]
  tt.return
}

// -----

tt.func @no_pipe(%number: i32, %phase: i1) {
  // expected-error @below {{needs the result of a 'tw.pipe'}}
  tw.release %number[%number, %phase] reader 0
  tt.return
}

// -----

tt.func @foreign_buffer(%stage: i32, %phase: i1) {
  %buffer = tw.alloc tensor<2x16xf32> staged
  %pipe = tw.pipe "ring"() capacity 2 readers [""]
  // expected-error @below {{needs a buffer that is a field of its pipe}}
  %view = tw.view %buffer[%stage] of %pipe phase %phase : !tt.ptr<f32>
  tt.return
}

// -----

tt.func @worker_with_results(%number: i32) {
  // expected-error @below {{takes its results from its first partition, and from no other}}
  tw.warp_specialize warps [1] registers [24] {
    tw.finish
  }, {
    tw.finish %number : i32
  }
  tt.return
}
