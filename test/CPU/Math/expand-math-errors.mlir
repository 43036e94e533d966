// RUN: tilewright-opt %s --tw-expand-math --split-input-file --verify-diagnostics

func.func @unknown(%x: f32) -> f32 {
  // expected-error @below {{the external function '__ocml_tanh_f32' is not available on the CPU}}
  %y = tw.math "__ocml_tanh_f32"(%x) : (f32) -> f32
  return %y : f32
}

// -----

func.func @wrong_type(%x: f64) -> f64 {
  // expected-error @below {{the external function '__nv_tanhf' has the type '(f32) -> f32'}}
  %y = tw.math "__nv_tanhf"(%x) : (f64) -> f64
  return %y : f64
}

// -----

func.func @unknown_format(%x: f4E2M1FN) -> f32 {
  // expected-error @below {{the CPU has no arithmetic on 'f4E2M1FN'}}
  %y = arith.extf %x : f4E2M1FN to f32
  return %y : f32
}
