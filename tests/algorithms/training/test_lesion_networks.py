"""A few steps of each ultrasound network's training, from random weights, and its export."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from senometry.images import Sonogram
from senometry.lesion.calipers import caliper_input
from senometry.lesion.finder import Finder
from senometry.lesion.model import load_caliper_finder
from senometry.modelfiles import Network
from senometry.training.lesion.caliper_batches import CaliperBatches
from senometry.training.lesion.caliper_network import train_caliper_network
from senometry.training.lesion.cases import prepare
from senometry.training.lesion.graphics import CaliperStyle
from senometry.training.lesion.network import (
    SIDE,
    LesionNetwork,
    export_network,
    fit_network,
    load_exported,
)
from senometry.training.lesion.tissue import normal_tissue
from senometry.training.samples import Sample, no_progress
from senonode.phantoms import ultrasound_image
from tests.support.markup import with_calipers


@pytest.fixture(scope="module")
def samples():
    def sample(lesion, label):
        image = Sonogram(pixels=ultrasound_image(lesion=lesion).pixel_array)
        rows, columns = np.indices(image.pixels.shape)
        mask = np.hypot((columns - 320) / 90, (rows - 210) / 50) < (1 if lesion else 0)
        names = {"name": label, "patient": label, "study": label, "source": "phantoms"}
        return Sample(**names, fold=1, label=label, load=lambda: image, mask=lambda: mask)

    return [sample("oval", "benign"), sample("irregular", "malignant"), sample(None, "normal")]


def test_the_lesion_network_learns_and_its_export_computes_the_same(samples, tmp_path):
    cases, network = prepare(samples, no_progress), LesionNetwork(pretrained=False)
    fit_network(network, cases, normal_tissue(cases), 16, no_progress)
    assert network.local.weight.abs().max() > 0
    export_network(network, tmp_path / "network.onnx")
    exported = Network((tmp_path / "network.onnx").read_bytes())
    view = np.random.default_rng(0).normal(size=(1, 1, SIDE, SIDE)).astype(np.float32)
    with torch.no_grad():
        expected = network(torch.from_numpy(view))
    for output, reference in zip(exported(view), expected, strict=True):
        assert output.shape == reference.shape
        assert np.abs(output - reference.numpy()).mean() < 0.05
    again = LesionNetwork(pretrained=False)
    load_exported(again, tmp_path / "network.onnx")
    for weights, learnt in zip(again.parameters(), network.parameters(), strict=True):
        assert (weights - learnt).abs().max() <= 0.01 * learnt.abs().max()
    clicked = Finder(exported, cases[0].pixels).clicked(np.array([240.0, 160.0]))
    assert clicked.mask[160, 240]


def test_the_caliper_network_learns_and_takes_pictures_of_any_size(samples, tmp_path):
    tissue = caliper_input(samples[2].load().pixels[80:400, 104:520])[None]
    maps = []
    for steps in (1, 25):
        train_caliper_network(samples, tmp_path / "calipers.onnx", steps, no_progress)
        maps += Network((tmp_path / "calipers.onnx").read_bytes())(tissue)
    assert maps[1].shape == (1, 1, 160, 208)
    assert np.abs(maps[1] - maps[0]).mean() > 0.02
    assert np.median(maps[1]) < -3


def test_every_style_of_caliper_leaves_a_mark():
    rng = np.random.default_rng(0)
    for _ in range(500):
        canvas = np.full((40, 40, 3), 90, np.uint8)
        CaliperStyle.random(rng).draw(canvas, (20, 20))
        assert (canvas != 90).any(axis=2).sum() >= 4


def test_a_teacher_turns_the_calipers_on_a_lesions_edge_into_examples(samples):
    ends = ((230, 210), (410, 210), (320, 160), (320, 260))
    marked = Sonogram(pixels=with_calipers(samples[0].load().pixels, ends)[..., 0].copy())
    real = [replace(samples[0], load=lambda: marked)]
    untaught, taught = (
        CaliperBatches(real, teacher)(np.random.default_rng(0))
        for teacher in (None, load_caliper_finder())
    )
    assert np.array_equal(taught[0], untaught[0])
    added = (taught[1] - untaught[1])[:, 0].repeat(2, axis=1).repeat(2, axis=2) > 0.8
    assert taught[0][:, 0][added].mean() > taught[0][:, 0].mean() + 0.5
