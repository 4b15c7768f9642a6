"""A vLLM plug-in for benchmarks on CPUs without AVX-512. It is no part of the product."""

import ctypes
from collections.abc import Callable
from pathlib import Path

import torch

_DEPTH, _COLS, _ROWS, _PANELS = 512, 16, 4, 16  # as in linear.c
_MOST_ERROR = 0.004  # that of bfloat16


def register() -> None:
    from vllm.model_executor.layers import utils
    from vllm.v1.attention.backends import cpu_attn

    usual = utils.dispatch_cpu_unquantized_gemm

    def dispatch(layer: torch.nn.Module, remove_weight: bool) -> None:
        weight = layer.weight
        fits = weight.ndim == 2 and not (weight.shape[0] % (_PANELS * _COLS) or weight.shape[1] % _DEPTH)
        if weight.is_meta or weight.dtype != torch.float32 or not fits:
            usual(layer, remove_weight)
            return
        layer.cpu_linear = _in_integers(weight.data)
        _compare(layer.cpu_linear, weight.data)
        if remove_weight:
            layer.weight = torch.nn.Parameter(torch.empty(0), requires_grad=False)

    utils.dispatch_cpu_unquantized_gemm = dispatch
    # Its attention has a kernel for blocks of 16 tokens, which waste less of a short prompt.
    sizes = [cpu_attn.MultipleOf(16)]
    cpu_attn.CPUAttentionBackend.get_supported_kernel_block_sizes = staticmethod(lambda *_, **__: sizes)


def _in_integers(weight: torch.Tensor) -> Callable[..., torch.Tensor]:
    kernel = ctypes.CDLL(str(Path(__file__).with_name("linear.so"))).linear
    kernel.argtypes = [ctypes.c_void_p] * 6 + [ctypes.c_long] * 3
    n, k = weight.shape
    scale = torch.maximum(weight.norm(dim=1) / 65000, weight.abs().amax(dim=1) / 16383).clamp_min(1e-30)
    whole = (weight / scale[:, None]).round_().to(torch.int16)
    first, second = whole.view(n, -1, 2, 2).unbind(2)
    cross = (first.int() * second.int()).sum((1, 2)).int()
    panels = (
        whole.view(-1, _PANELS, _COLS, k // _DEPTH, _DEPTH // 2, 2).permute(0, 3, 1, 4, 2, 5).contiguous()
    )

    def linear(x: torch.Tensor, _: object = None, bias: torch.Tensor | None = None) -> torch.Tensor:
        rows = x.reshape(-1, k).contiguous()
        y, room = torch.empty(*x.shape[:-1], n), torch.empty(len(rows) + _ROWS, k, dtype=torch.int16)
        if len(rows):
            kernel(*(part.data_ptr() for part in (rows, panels, scale, cross, y, room)), len(rows), n, k)
        return y if bias is None else y + bias

    return linear


def _compare(linear: Callable[..., torch.Tensor], weight: torch.Tensor) -> None:
    x = torch.randn(_ROWS + 1, weight.shape[1], generator=torch.Generator().manual_seed(0))
    exact = x @ weight.T
    if (linear(x) - exact).norm() > _MOST_ERROR * exact.norm():
        raise RuntimeError("16-bit integers are too coarse for this model: serve it without AVX2_INT16")
