"""Import five libraries' Triton kernels and launch code, unmodified, without the rest of them.

They are SGLang 1.0.1, torchao 0.18.0, LightLLM 1.0.1 (commit fc72ffab), LMDeploy 0.18.0 and
Mamba 2.3.2.post1 (commit e9594ce1). Only the Python files that REAL names need to be on the path,
with SGLang's tuned configurations (JSON), einops and packaging. The libraries' other modules become
inert stand-ins. Triton's attention tutorial (commit 5c846f01) loads likewise, without pytest.
"""

import re
from types import SimpleNamespace
from typing import Any

import torch

from stand_ins import StandIns

PACKAGES = {"sglang", "torchao", "lightllm", "lmdeploy", "mamba_ssm", "frozendict", "pytest"}
REAL = re.compile(
    r"sglang\.kernels\.ops\.(attention\.((extend|decode)_attention|score_mod"
    r"|dsa\.triton_sparse_mla_prefill)|lora\.dense\.(sgemm_lora_a|gate_up_lora_b|kernel_utils)"
    r"|moe\.fused_moe_triton_kernels)"
    r"|sglang\.kernels\.ops\.(gemm\.fp8_kernel|attention\.linear\.lightning_attn)"
    r"|sglang\.kernels\.(numerics|ops\.quantization\.fp8_utils)"
    r"|sglang\.srt\.layers\.moe\.moe_runner\.triton_utils\.fused_moe_triton_config"
    r"|sglang\.kernels\.ops\.attention\.(prefill_attention|linear\.seg_la)"
    r"|sglang\.srt\.batch_invariant_ops\.batch_invariant_ops"
    r"|torchao\.prototype\.blockwise_fp8_training\.kernels"
    r"|lightllm\.models\.(llama|deepseek2)\.triton_kernel\.context_flashattention_nopad(_with_v)?"
    r"|lightllm\.common\.(kernel_config|fused_moe\.(grouped_fused_moe|moe_kernel_configs)"
    r"|quantization\.triton_quant\.fp8\.fp8act_quant_kernel)"
    r"|lightllm\.models\.deepseek2\.triton_kernel\.gqa_flash_decoding(_stage[12]|_config)?"
    r"|lightllm\.models\.llama\.triton_kernel\.gqa_flash_decoding(_stage[12])?"
    r"|lmdeploy\.pytorch\.kernels\.cuda\.((flash|paged)attention|awq_kernels|fused_lora|ds_index"
    r"|utils|w8a8_triton_kernels|compressed_tensors_w4a16|moe\.blocked_fp8)"
    r"|mamba_ssm\.(ops\.triton\.(ssd_chunk_state|softplus)|utils\.determinism)"
)


class Hopper:
    """SGLang's `current_arch()`, so that its launch code chooses what it would on an H100."""

    cuda = SimpleNamespace(capability=(9, 0))
    props = SimpleNamespace(major=9, minor=0)
    num_sms = 132

    def is_sm(self, *version: int) -> bool:
        return self.cuda.capability[: len(version)] == version

    def is_sm_at_least(self, *version: int) -> bool:
        return self.cuda.capability >= version


class HashableDict(dict):
    """What LightLLM needs of frozendict."""

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))


def resident_programs(kernel: Any, num_warps: int) -> int:
    """How many programs of a compiled kernel fit on an H100 at once, as LightLLM counts them."""
    by_registers = (64 << 10) // (32 * num_warps * kernel.n_regs)
    by_memory = (227 << 10) // max(kernel.metadata.shared, 1)
    return Hopper.num_sms * min(by_registers, by_memory)


KNOWN: dict[str, Any] = {
    "current_arch": Hopper,
    "calcu_kernel_best_vsm_count": resident_programs,
    "get_device_core_count": lambda *_: Hopper.num_sms,
    "get_exec": lambda: SimpleNamespace(
        deterministic=SimpleNamespace(enable_deterministic_inference=False)
    ),
    "get_moe_padding_size": lambda *_: 0,
    "e4m3_dtype": torch.float8_e4m3fn,
    "frozendict": HashableDict,
    "HAS_SGL_KERNEL": False,
    "ENABLE_JIT_DEEPGEMM": False,
    **dict.fromkeys(
        ("get_current_device_name", "get_device_name"), lambda *_: "NVIDIA H100 80GB HBM3"
    ),
    **dict.fromkeys(("is_cuda", "is_sm90_supported", "is_arch_support_pdl"), lambda: True),
    **dict.fromkeys(
        ("is_hip", "is_npu", "is_xpu", "is_tesla", "is_gfx95_supported", "is_gfx1250_supported"),
        lambda: False,
    ),
}

load = StandIns(PACKAGES, REAL.fullmatch, KNOWN).load
