"""What the density and lesion networks share: the training loop, checkpoints and ONNX export."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

logger = logging.getLogger(__name__)

_CHECKPOINT_STEPS = 100
_WARM_UP = 0.04


def fit(
    network: torch.nn.Module,
    loss_at: Callable[[np.random.Generator], torch.Tensor],
    *,
    steps: int,
    groups: Iterable[dict[str, Any]],
    progress: Callable[[str, int, int], None],
    checkpoint: Path | None = None,
    seed: int = 0,
    pause_at: int | None = None,
) -> None:
    """Train ``network`` in place with AdamW and leave it in evaluation mode.

    ``loss_at`` draws one batch with the generator that it is given and returns its loss; it runs
    under bfloat16 autocast where the CPU has that. ``groups`` are the optimiser's parameter groups,
    each with its peak ``lr``; rates warm up, then fall linearly to zero. A run resumes from
    ``checkpoint`` if that exists, and draws the same batches as if it had not stopped. It stops
    early after step ``pause_at``.
    """
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    peaks = [group["lr"] for group in optimiser.param_groups]
    done = 0
    if checkpoint is not None and checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["step"]
    bfloat16 = torch.cpu._is_avx512_bf16_supported()
    network.train()
    losses = []
    for step in range(done + 1, (pause_at or steps) + 1):
        share = min(step / (_WARM_UP * steps), (steps + 1 - step) / ((1 - _WARM_UP) * steps), 1)
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * share
        torch.manual_seed(seed * 1_000_003 + step)
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = loss_at(np.random.default_rng([seed, step]))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        losses.append(loss.item())
        progress("Training the network", step, steps)
        if step % _CHECKPOINT_STEPS == 0 or step in (pause_at, steps):
            logger.info("step %d of %d: loss %.4f", step, steps, np.mean(losses))
            losses.clear()
            if checkpoint is not None:
                state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
                partial = checkpoint.with_suffix(".partial")
                torch.save({**state, "step": step}, partial)
                partial.replace(checkpoint)
    network.eval()


def export(
    network: torch.nn.Module,
    example: torch.Tensor,
    path: Path,
    outputs: Sequence[str],
    *,
    any_batch: bool = True,
    integer_matmul: bool = False,
) -> None:
    """Write ``network`` as one ONNX file whose input is shaped like ``example``.

    Large weights are stored as float16, which halves the file, and computed in float32.
    ``integer_matmul`` stores and computes matrix products, but not convolutions, in 8 bits.
    """
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / "network.onnx"
        torch.onnx.export(
            network.eval(),
            (example,),
            draft,
            input_names=["pixels"],
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch"} for name in ("pixels", *outputs) if any_batch},
            opset_version=20,
            # The tracing exporter takes a second, and writes no source paths into the file.
            dynamo=False,
        )
        if integer_matmul:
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
