"""What the density and lesion networks share: the training loop and ONNX export."""

import gc
import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor

from senometry.modelfiles import import_onnxruntime
from senometry.training.samples import Progress

logger = logging.getLogger(__name__)

GPU: bool = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")

Draw = Callable[[np.random.Generator], Sequence[NDArray[Any]]]
"""Makes one batch, always of the same shapes. With a GPU it runs in worker processes."""

_WARM_UP = 0.05
_LOG_STEPS = 500
_REPEAT_AFTER = 24
_EAGER_STEPS = 3


def mixed_precision() -> Any:
    """A context that computes in bfloat16 where that is faster."""
    faster = (
        torch.cuda.is_bf16_supported()
        if GPU
        else torch.cpu.get_capabilities().get("avx512_bf16", False)
    )
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=faster, cache_enabled=False)


def fit(
    network: torch.nn.Module,
    draw: Draw,
    loss_of: Callable[..., Tensor],
    *,
    steps: int,
    groups: Iterable[dict[str, Any]],
    progress: Progress,
    repeats: int = 1,
) -> None:
    """Train ``network`` with AdamW, on a GPU if there is one, and leave it ready to evaluate.

    ``loss_of`` takes a batch's arrays as tensors; it must not read a tensor's value, or a GPU
    could not replay it. ``groups`` are the optimiser's parameter groups, each with its peak ``lr``;
    rates warm up, then fall linearly to zero. Each batch is shown ``repeats`` times, some steps
    apart, which spares the CPUs when ``loss_of`` varies it anew.
    """
    torch.backends.cuda.matmul.allow_tf32 = True
    network.to(DEVICE).train()
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True, capturable=GPU)
    peaks = torch.tensor([group["lr"] for group in optimiser.param_groups], device=DEVICE)
    rates = peaks.clone()
    for group, rate in zip(optimiser.param_groups, rates, strict=True):
        group["lr"] = rate

    def learn(*batch: Tensor) -> Tensor:
        optimiser.zero_grad()
        loss = loss_of(*batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        return loss.detach()

    take_step = _Replayed(learn) if GPU else learn
    recent = torch.zeros((), device=DEVICE)
    for step, batch in enumerate(_batches(draw, steps, repeats), 1):
        share = min(step / (_WARM_UP * steps), (steps + 1 - step) / ((1 - _WARM_UP) * steps), 1)
        torch.mul(peaks, share, out=rates)
        recent.lerp_(take_step(*batch), max(1 / step, 0.01))
        progress("Training the network", step, steps)
        if step % _LOG_STEPS == 0 or step == steps:
            logger.info("step %d of %d: loss %.4f", step, steps, recent.item())
    network.zero_grad()
    network.eval()


@dataclass(frozen=True)
class _Seeded:
    """Batch ``index`` is the same whichever process draws it."""

    draw: Draw
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Sequence[NDArray[Any]]:
        return self.draw(np.random.default_rng(index))


def _batches(draw: Draw, steps: int, repeats: int) -> Iterator[Sequence[Tensor]]:
    # A forked worker would crash on freeing an earlier run's GPU memory.
    gc.collect()
    workers = {"num_workers": max(1, (os.cpu_count() or 1) - 1), "pin_memory": True} if GPU else {}
    drawn = iter(
        torch.utils.data.DataLoader(_Seeded(draw, -(-steps // repeats)), batch_size=None, **workers)
    )
    run_length = _REPEAT_AFTER if repeats > 1 else 1
    runs = iter(lambda: list(islice(drawn, run_length)), [])
    return islice((batch for run in runs for batch in run * repeats), steps)


class _Replayed:
    """Records a training step as a CUDA graph, and from then on replays it.

    These networks are small: launching their kernels one by one takes longer than running them.
    """

    def __init__(self, learn: Callable[..., Tensor]) -> None:
        self._learn, self._calls = learn, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, *batch: Tensor) -> Tensor:
        self._calls += 1
        if self._calls == 1:
            self._inputs = [torch.empty_like(part, device=DEVICE) for part in batch]
        for fixed, part in zip(self._inputs, batch, strict=True):
            fixed.copy_(part, non_blocking=True)
        if self._calls <= _EAGER_STEPS:
            # The libraries and the optimiser set themselves up, which cannot be recorded.
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                loss = self._learn(*self._inputs)
            torch.cuda.synchronize()
            return loss
        if self._calls == _EAGER_STEPS + 1:
            with torch.cuda.graph(
                self._graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                self._loss = self._learn(*self._inputs)
        self._graph.replay()
        return self._loss


def export(
    network: torch.nn.Module,
    example: Tensor,
    path: Path,
    outputs: Sequence[str],
    *,
    integer_matmul: bool = False,
    any_size: bool = False,
) -> None:
    """Write ``network`` as one ONNX file whose input is shaped like ``example``.

    Large weights are stored as float16, which halves the file, and computed in float32.
    ``integer_matmul`` stores and computes matrix products, but not convolutions, in 8 bits.
    With ``any_size`` the file takes pictures of any height and width.
    """
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        # The tracer remarks on every check of a shape, and on its own age.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        draft = Path(folder) / "network.onnx"
        torch.onnx.export(
            network.cpu().eval(),
            (example,),
            draft,
            input_names=["pixels"],
            output_names=list(outputs),
            opset_version=20,
            dynamic_axes={"pixels": {2: "rows", 3: "columns"}} if any_size else None,
            # The tracing exporter takes a second, and writes no source paths into the file.
            dynamo=False,
        )
        if integer_matmul:
            import_onnxruntime()
            from onnxruntime.quantization import quantize_dynamic

            # Seven-bit weights cannot overflow the 16-bit sums of CPUs without VNNI.
            quantize_dynamic(
                draft, draft, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
            )
        model = onnx.load(draft)
    _store_as_float16(model.graph)
    onnx.save(model, path)


def _store_as_float16(graph: onnx.GraphProto) -> None:
    for weights in graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT and np.prod(weights.dims) >= 4096:
            name, stored = weights.name, f"{weights.name}.float16"
            values = onnx.numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(onnx.numpy_helper.from_array(values, stored))
            cast = onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
