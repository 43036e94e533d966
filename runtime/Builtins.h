// What LLVM calls where the processor lacks an instruction: `tw_runtime_x` stands for its `__x`.
// Which of these the system's libgcc has depends on its age, so we bring our own. A 16-bit float
// travels in the low bits of the register that would hold a float.

#pragma once

extern "C" {
float tw_runtime_extendhfsf2(float half);
double tw_runtime_extendhfdf2(float half);
float tw_runtime_truncsfhf2(float value);
float tw_runtime_truncdfhf2(double value);
float tw_runtime_truncsfbf2(float value);
float tw_runtime_truncdfbf2(double value);
float tw_runtime_powisf2(float base, int exponent);
double tw_runtime_powidf2(double base, int exponent);
}
