"""Shortcuts that make MLX usable on a Linux CPU. On a Mac, everything here is stock MLX.

Three things are slow there: the wheel's BLAS, any matmul that is not float32, and `exp`. A large model's
blocks are multiplied in 8-bit integers, by OpenVINO, which uses AMX where the processor has it.
"""

import ctypes
import hashlib
import math
import mmap
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

ACTIVE = sys.platform == "linux"

_SHIM = """
#define PARAMETERS int order, int ta, int tb, int m, int n, int k, float alpha, \\
    const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc
void scipy_cblas_sgemm(PARAMETERS);
void scipy_cblas_sgemv(int, int, int, int, float, const float *, int,
    const float *, int, float, float *, int);
enum { ROW_MAJOR = 101, PLAIN = 111, TRANSPOSED = 112 };
void cblas_sgemm(PARAMETERS) {
    /* Decoding multiplies one row at a time, and sgemm would repack the whole matrix for it. */
    if (m == 1 && order == ROW_MAJOR && ta == PLAIN && tb == TRANSPOSED)
        scipy_cblas_sgemv(order, PLAIN, n, k, alpha, b, ldb, a, 1, beta, c, 1);
    else
        scipy_cblas_sgemm(order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
"""


def _load_openblas() -> bool:
    """Put OpenBLAS ahead of the reference BLAS in MLX's wheel. Return whether that worked."""
    import scipy_openblas32

    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "pagefault"
    shim = folder / f"blas-{hashlib.sha256(_SHIM.encode()).hexdigest()[:12]}.so"
    try:
        if not shim.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                built = Path(scratch) / shim.name
                command = ["cc", "-shared", "-fPIC", "-O2", "-xc", "-", "-o", str(built)]
                subprocess.run(command, input=_SHIM.encode(), check=True, capture_output=True)
                built.replace(shim)
        for library in (Path(scipy_openblas32.get_lib_dir()) / "libscipy_openblas.so", shim):
            ctypes.CDLL(str(library), mode=ctypes.RTLD_GLOBAL)
    except (OSError, subprocess.CalledProcessError) as error:
        warnings.warn(f"This run will be slow: MLX needs a C compiler on Linux ({error}).", stacklevel=1)
        return False
    return True


# The loader binds MLX to a BLAS as it is imported, so these lines must stay in this order.
_has_compiler = not ACTIVE or _load_openblas()
import mlx.core as mx  # noqa: E402
import mlx.nn as nn  # noqa: E402

from .layers import heads, is_plain_decoder, merge_heads  # noqa: E402

if not _has_compiler:
    mx.disable_compile()

_Kernel = Callable[[mx.array], mx.array]

_products: ContextVar[dict[int, mx.array] | None] = ContextVar("products", default=None)

_ROWS = 128  # Of an integer product at once. OpenVINO keeps a buffer of so many for each matrix.
_DECODED_ROWS = 8  # A token and its draft.
_QUERY_BLOCK = 96  # Small enough to skip most masked scores and to stay in the CPU's cache.
_DENSE_LIMIT = 1e9  # Past this many weights, the blocks get a copy in int8 and not in float32.


@contextmanager
def switched_off() -> Iterator[None]:
    """For the self-test: models that are loaded and run in this block take a Mac's branches."""
    global ACTIVE
    before, ACTIVE = ACTIVE, False
    try:
        yield
    finally:
        ACTIVE = before


def attention(q: mx.array, k: mx.array, v: mx.array, *, scale: float, mask: Any = None) -> mx.array:
    """`mx.fast.scaled_dot_product_attention`, for a mask that is None, "causal" or an array."""
    if not ACTIVE:
        return mx.fast.scaled_dot_product_attention(q, k, v, scale=scale, mask=mask)
    if not isinstance(mask, str):
        return _attend(q * scale, k, v, mask)
    blocks, end = [], k.shape[2] - q.shape[2]
    cuts = list(range(_QUERY_BLOCK, q.shape[2], _QUERY_BLOCK))
    for block in mx.split(q * scale, cuts, axis=2) if cuts else [q * scale]:
        start, end = end, end + block.shape[2]
        visible = mx.arange(start, end)[:, None] >= mx.arange(end)
        blocks.append(_attend(block, k[:, :, :end], v[:, :, :end], visible))
    return mx.concatenate(blocks, axis=2)


def _attend(q: mx.array, k: mx.array, v: mx.array, mask: mx.array | None) -> mx.array:
    grouped = (*k.shape[:2], -1)  # Query heads that share a key head go through one matmul.
    scores = (q.reshape(*grouped, q.shape[3]) @ k.swapaxes(2, 3)).reshape(*q.shape[:3], -1)
    if mask is not None:
        scores += mx.where(mask, 0.0, -1e9) if mask.dtype == mx.bool_ else mask
    weights, _ = _exp_below_max(scores.reshape(*grouped, k.shape[2]))
    total = weights @ mx.ones((k.shape[2], 1))  # BLAS sums faster than MLX does.
    return (weights @ v / total).reshape(*q.shape[:3], -1)


def logsumexp(x: mx.array) -> mx.array:
    """Over the last axis."""
    if not ACTIVE:
        return mx.logsumexp(x, axis=-1)
    weights, top = _exp_below_max(x)
    return mx.log(weights.sum(axis=-1)) + top.squeeze(-1)


def gelu(x: mx.array) -> mx.array:
    return cast(mx.array, _gelu(x) if ACTIVE else nn.gelu(x))


@mx.custom_function
def _gelu(x: mx.array) -> mx.array:
    """It uses erfc(z) = exp(-z²) times a series in t, good to 2e-7."""
    return mx.maximum(x, 0) - mx.abs(x) * _tail(mx.abs(x)) * _exp_minus(x * x * 0.5)


@_gelu.vjp
def _(x: mx.array, cotangent: mx.array, output: mx.array) -> mx.array:
    size = mx.abs(x)
    return cotangent * (0.5 + mx.sign(x) * (0.5 + (0.3989423 * size - _tail(size)) * _exp_minus(x * x * 0.5)))


@mx.compile
def _tail(size: mx.array) -> mx.array:
    t = 1 / (1 + 0.2316419 * size)
    return t * (0.1274148 + t * (-0.1422484 + t * (0.7107069 + t * (-0.7265760 + t * 0.5307027))))


def _exp_below_max(x: mx.array) -> tuple[mx.array, mx.array]:
    top = mx.stop_gradient(x.max(axis=-1, keepdims=True))
    return cast(mx.array, _exp_shifted(x, top)), top


@mx.custom_function
def _exp_shifted(x: mx.array, top: mx.array) -> mx.array:
    return _exp_minus(top - x)


@_exp_shifted.vjp
def _(inputs: tuple[mx.array, mx.array], cotangent: mx.array, output: mx.array) -> tuple[mx.array, mx.array]:
    return cotangent * output, mx.zeros_like(inputs[1])


def _exp_minus(t: mx.array) -> mx.array:
    """exp(-t) for t >= 0, to about 3e-5, as (1 + y + y²/2) ** -256 with y = t / 256."""
    return _power_256(_series(t)).reciprocal()


# Two kernels, because MLX fuses only a few operations into one. Both vectorise, and `exp` does not.
_series: _Kernel = mx.compile(lambda t: t * (t * 2**-17 + 2**-8) + 1, shapeless=True)
_power_256: _Kernel = mx.compile(
    lambda x: x.square().square().square().square().square().square().square().square(),
    shapeless=True,
)
# Past 30 a sigmoid is 0 or 1 in float32, and the series holds well beyond that.
_logistic_series: _Kernel = mx.compile(lambda x: _series(mx.maximum(-x, -30)), shapeless=True)
_logistic: _Kernel = mx.compile(lambda y: (1 + _power_256(y)).reciprocal(), shapeless=True)


@mx.custom_function
def _sigmoid(x: mx.array) -> mx.array:
    return _logistic(_logistic_series(x))


@_sigmoid.vjp
def _(x: mx.array, cotangent: mx.array, output: mx.array) -> mx.array:
    return cotangent * output * (1 - output)


class _MLP(nn.Module):
    def __call__(self, x: mx.array) -> Any:
        gate = self.gate_proj(x)
        return self.down_proj(gate * self.up_proj(x) * _sigmoid(gate))


class _Attention(nn.Module):
    def __call__(self, x: mx.array, mask: Any = None, cache: Any = None) -> Any:
        offset = cache.offset if cache is not None else 0
        q, k, v = (heads(self, name, x) for name in "qkv")
        q, k = self.rope(q, offset=offset), self.rope(k, offset=offset)
        if cache is not None:
            k, v = cache.update_and_fetch(k, v)
        return self.o_proj(merge_heads(attention(q, k, v, scale=self.scale, mask=mask)))


class _QuantizedLinear(nn.QuantizedLinear):
    """The same quantized weights, with a faster way to multiply by them."""

    def __call__(self, x: mx.array) -> Any:
        y = x @ self._dense.T if "_dense" in self else self._integers(x)
        return y + self.bias if "bias" in self else y


class _TiedEmbedding(nn.Embedding):
    def as_linear(self, x: mx.array) -> Any:
        """Decoding is bound by memory, so it takes integers. MLX's laziness skips a prompt's logits."""
        is_decoding = hasattr(self, "_integers") and x.ndim == 3 and x.shape[1] <= _DECODED_ROWS
        return self._integers(x) if is_decoding else x @ self.weight.T


def _dense(layer: Any) -> mx.array:
    if "scales" not in layer:
        return cast(mx.array, layer.weight)
    if layer.mode != "affine" or layer.bits not in (4, 8):
        return mx.dequantize(
            layer.weight, layer.scales, layer.get("biases"), layer.group_size, layer.bits, layer.mode
        )
    levels = layer.weight.view(mx.uint8)  # Five times faster than `mx.dequantize`.
    if layer.bits == 4:
        pairs = levels.astype(mx.uint16)
        levels = ((pairs | pairs << 4) & 0x0F0F).view(mx.uint8)
    groups = levels.astype(mx.float32).reshape(*layer.scales.shape, -1)
    return mx.flatten(groups * layer.scales[..., None] + layer.biases[..., None], 1)


def _in_integers(layer: Any) -> _Kernel:
    """x @ W.T with its gradient. The weights of each direction are prepared when it is first taken."""

    @cache
    def times(transposed: bool) -> _Kernel:
        return _integer_product(np.asarray(_dense(layer)).transpose((0, 1) if transposed else (1, 0)))

    @mx.custom_function
    def product(x: mx.array) -> mx.array:
        if (products := _products.get()) is None:
            return times(True)(x)
        if id(layer) not in products:
            products[id(layer)] = times(True)(x)
        return products[id(layer)]

    product.vjp(lambda x, cotangent, output: times(False)(cotangent))
    return cast(_Kernel, product)


def is_eager(model: Any) -> bool:
    """Integer products cannot wait, and MLX frees nothing that is computed while it takes a gradient.

    So such a model's gradients must be taken one block at a time.
    """
    return any(hasattr(module, "_integers") for module in model.modules())


def repeatable(block: _Kernel) -> _Kernel:
    """For a block that is called twice on the same input. The second call reuses its integer products."""
    context = copy_context()
    context.run(_products.set, {})
    return lambda h: context.run(block, h)


def _integer_product(matrix: NDArray[np.float32]) -> _Kernel:
    """x @ matrix.T, to about 2%: far finer than the 4 bits that the matrix came in.

    The rows of both are first turned by a Hadamard matrix. That spreads a transformer's few huge
    activations, which would otherwise round all the others to nothing.
    """
    vino, op = _openvino()
    outputs, inputs = matrix.shape
    # OpenVINO holds on to these beside its own repacked copy. In a file they need take no memory.
    with tempfile.TemporaryFile() as file:
        weights = np.memmap(file, np.int8, "w+", shape=matrix.shape)
    widths = np.empty((outputs, 1), np.float32)
    for rows in _chunks(outputs):  # 7 bits, because AVX2 adds products in pairs, in 16 bits.
        weights[rows], widths[rows] = _quantizer(inputs, 63)(matrix[rows])

    levels = op.parameter([-1, inputs], np.int8)
    # This changes nothing, but it is what OpenVINO takes for the start of an integer product.
    left = op.fake_quantize(op.convert(levels, np.float32), *np.array([-128, 127] * 2, np.float32), 256)
    right = op.multiply(op.convert(op.constant(weights, shared_memory=True), np.float32), widths)
    request = _compiled([op.matmul(left, right, False, True)], levels)

    def product(x: mx.array) -> mx.array:
        mx.eval(x := mx.contiguous(x), y := mx.zeros((*x.shape[:-1], outputs)))
        given, result = np.asarray(x).reshape(-1, inputs), np.asarray(y).reshape(-1, outputs)
        for rows in _chunks(len(given)):
            rounded, steps = _quantizer(inputs, 127)(given[rows])
            padded = _scratch(inputs, np.int8)[: _padded(len(steps))]
            padded[: len(steps)] = rounded
            sums = _scratch(outputs, np.float32)[: len(padded)]
            request.set_input_tensor(vino.Tensor(padded, shared_memory=True))
            request.set_output_tensor(vino.Tensor(sums, shared_memory=True))
            request.infer(share_outputs=True)
            np.multiply(sums[: len(steps)], steps, out=result[rows])
        return y

    product(mx.zeros((2, inputs)))
    cast(mmap.mmap, weights.base).madvise(mmap.MADV_DONTNEED)
    return product


def _chunks(rows: int) -> Iterator[slice]:
    return (slice(start, start + _ROWS) for start in range(0, rows, _ROWS))


def _padded(rows: int) -> int:
    """OpenVINO compiles and keeps a kernel for each matrix and each count of rows, so the counts are few."""
    return min(1 << (rows - 1).bit_length(), rows + -rows % 16)


@cache
def _scratch(width: int, kind: type) -> NDArray[Any]:
    """Shared by all products, since each keeps hold of its last input and output."""
    return np.zeros((_ROWS, width), kind)


@cache
def _quantizer(width: int, top: int) -> Callable[[NDArray[np.float32]], tuple[NDArray[Any], ...]]:
    """Rotated rows as integers up to `top`, each with its own step, so that none depends on its batch."""
    op, size = _openvino()[1], math.gcd(width, 64)
    x = op.parameter([-1, width], np.float32)
    mixed = op.matmul(
        op.reshape(x, [-1, size], False), np.array(mx.hadamard_transform(mx.eye(size))), False, False
    )
    rotated = op.reshape(mixed, [-1, width], False)
    largest = op.maximum(op.reduce_max(rotated, [1], True), op.negative(op.reduce_min(rotated, [1], True)))
    step = op.add(op.divide(largest, np.float32(top)), np.float32(1e-30))
    levels = op.convert(op.round(op.divide(rotated, step), "half_to_even"), np.int8)
    request = _compiled([levels, step], x)
    return lambda rows: request.infer([rows], share_inputs=True, share_outputs=True).to_tuple()


def _compiled(results: list[Any], parameter: Any) -> Any:
    vino = _openvino()[0]
    settings = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    return vino.compile_model(vino.Model(results, [parameter]), "CPU", settings).create_infer_request()


@cache
def _openvino() -> tuple[Any, Any]:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # Its import sends telemetry.
    import openvino
    import openvino.opset13

    return openvino, openvino.opset13


def _reuse_freed_memory() -> None:
    """Mapping each large array afresh costs a fifth of a step, and MLX's cache reuses only like sizes."""
    mx.set_cache_limit(0)
    ctypes.CDLL(None).mallopt(-1, -1)  # M_TRIM_THRESHOLD: never.
    ctypes.CDLL(None).mallopt(-4, 0)  # M_MMAP_MAX: none.


def return_freed_memory() -> None:
    """malloc keeps the gaps between long-lived arrays, which come to gigabytes."""
    if ACTIVE:
        ctypes.CDLL(None).malloc_trim(0)


def unpacked_bytes(weights: int, adapted: int, head: int) -> int:
    """What `accelerate` adds in training. In int8, adapted blocks have a second copy for gradients."""
    return 4 * head + (4 * weights if weights < _DENSE_LIMIT else weights + adapted)


def accelerate(model: Any) -> None:
    """Switch this one model to the shortcuts. Its parameters keep their names and values."""
    if not ACTIVE:
        return
    model.set_dtype(mx.float32)
    linears = [module for module in model.modules() if type(module) is nn.QuantizedLinear]
    is_large = sum(linear.weight.size * 32 / linear.bits for linear in linears) >= _DENSE_LIMIT
    if is_large:
        _reuse_freed_memory()
    for linear in linears:
        linear.__class__ = _QuantizedLinear
        # The head stays in MLX, whose laziness skips it for a prompt's tokens.
        if is_large and linear is not model.get("lm_head"):
            linear._integers = _in_integers(linear)
        else:
            linear._dense = _dense(linear)
            mx.eval(linear._dense)
    if not is_plain_decoder(model):
        return
    for block in model.layers:
        block.self_attn.__class__, block.mlp.__class__ = _Attention, _MLP
    if "lm_head" not in model:
        embedding, tied = model.model.embed_tokens, _TiedEmbedding(1, 1)
        tied.weight = _dense(embedding)
        if is_large:
            tied._integers = _in_integers(tied)
        model.model.embed_tokens = tied
