"""A few steps of the density network's training, from random weights so that nothing is fetched."""

import numpy as np
import pytest
import torch

from senometry.density import find_breast
from senometry.density.whole import breast_crop, network_input, read_whole
from senometry.modelfiles import Network
from senometry.training.density.network import Recipe, export_network, fit_network
from senometry.training.samples import no_progress
from tests.support.mammograms import phantom


def test_the_network_trains_and_its_export_gives_the_same_scores(tmp_path):
    crops = [breast_crop(find_breast(phantom(dense=dense), 0.4)) for dense in (0, 1)]
    recipe = Recipe(members=2, pairs=2, epochs=6, frozen_stages=2, pretrained=False)
    network = fit_network(crops, np.array([1.0, 4.0]), np.ones(2), no_progress, recipe)
    assert all(member.head.weight.abs().max() > 0 for member in network.members)

    export_network(network, tmp_path / "network.onnx")
    exported = [Network((tmp_path / "network.onnx").read_bytes())]
    wholes = [read_whole(exported, crop) for crop in crops]
    with torch.no_grad():
        scores, features = network(torch.from_numpy(np.stack([network_input(*c) for c in crops])))
    assert [whole.score for whole in wholes] == pytest.approx(scores.tolist(), abs=1e-3)
    assert np.array([whole.features for whole in wholes]) == pytest.approx(features, abs=0.02)
    assert np.mean(scores.tolist()) == pytest.approx(2.5, abs=1e-3)
