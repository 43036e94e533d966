; RUN: tilewright guard-divrem %s | FileCheck %s
; RUN: echo "define i32 @f(" | not tilewright guard-divrem - 2>&1 | FileCheck %s --check-prefix=ERROR

; ERROR: <stdin>:2:1: expected type

; CHECK-LABEL: @through_phi(
; CHECK: %[[D:.*]] = freeze i8 %phi
; CHECK: %[[ZERO:.*]] = icmp eq i8 %[[D]], 0
; CHECK: %[[SAFE:.*]] = select i1 %[[ZERO]], i8 1, i8 %[[D]]
; CHECK: udiv i8 %x, %[[SAFE]]
define i8 @through_phi(i8 %x, i8 %y, i1 %mask) {
entry:
  br i1 %mask, label %live, label %merge
live:
  br label %merge
merge:
  %phi = phi i8 [%y, %live], [0, %entry]
  %q = udiv i8 %x, %phi
  ret i8 %q
}

; CHECK-LABEL: @through_select_and_arithmetic(
; CHECK: urem i32 %x, %safe
define i32 @through_select_and_arithmetic(i32 %x, i1 %mask) {
  %chosen = select i1 %mask, i32 5, i32 1
  %d = sub i32 %chosen, 1
  %r = urem i32 %x, %d
  ret i32 %r
}

; CHECK-LABEL: @through_masked_load(
; CHECK: icmp eq <4 x i32> %divisor, zeroinitializer
; CHECK: icmp eq <4 x i32> %divisor, splat (i32 -1)
; CHECK: srem <4 x i32> %x, %safe
define <4 x i32> @through_masked_load(<4 x i32> %x, ptr %p, <4 x i1> %mask) {
  %d = call <4 x i32> @llvm.masked.load(ptr %p, <4 x i1> %mask, <4 x i32> poison)
  %r = srem <4 x i32> %x, %d
  ret <4 x i32> %r
}

; CHECK-LABEL: @odd_may_be_minus_one(
; CHECK: %q = sdiv i32 %x, %safe
; CHECK: %negated = sub i32 0, %x
; CHECK: %quotient = select i1 %is.minus.one, i32 %negated, i32 %q
; CHECK: ret i32 %quotient
define i32 @odd_may_be_minus_one(i32 %x, i32 %y) {
  %d = or i32 %y, 1
  %q = sdiv i32 %x, %d
  ret i32 %q
}

; A shift by 32 or more is poison.
; CHECK-LABEL: @shifted_one(
; CHECK: udiv i32 %x, %safe
define i32 @shifted_one(i32 %x, i32 %y) {
  %d = shl i32 1, %y
  %q = udiv i32 %x, %d
  ret i32 %q
}

; CHECK-LABEL: @one_bit(
; CHECK-NEXT: ret i1 %x
define i1 @one_bit(i1 %x, i1 %y) {
  %q = sdiv i1 %x, %y
  ret i1 %q
}

; CHECK-LABEL: @provably_safe(
; CHECK-NOT: freeze
define void @provably_safe(i32 %x, i32 %y, i16 %short, <2 x i32> %v) {
  %constant = sdiv i32 %x, 7
  %lanes = srem <2 x i32> %v, <i32 3, i32 -4>
  %odd = or i32 %y, 1
  %unsigned = udiv i32 %x, %odd
  %positive = call i32 @llvm.smax(i32 %y, i32 1)
  %clamped = sdiv i32 %x, %positive
  %low = and i32 %y, 255
  %next = add nuw nsw i32 %low, 1
  %bounded = srem i32 %x, %next
  %small = sext i16 %short to i32
  %negated = sdiv i32 %small, -1
  %nonzero = icmp ne i32 %y, 0
  br i1 %nonzero, label %tested, label %done
tested:
  %checked = urem i32 %x, %y
  br label %done
done:
  ret void
}
