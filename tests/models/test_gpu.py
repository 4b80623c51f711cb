"""The networks on a CUDA GPU against the CPU."""

import copy

import numpy as np
import pytest
import torch
from toys import actual_after, experiment_of, shop, study_of

from foresail.evaluation.experiment import Job, fit_model
from foresail.execution.workers import Workers
from foresail.models.catalogue import build_model
from foresail.models.encoders import build_encoder
from foresail.models.settings import EncoderSettings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")

NETWORKS = {
    **{kind: {} for kind in ("mlp", "rnn", "lstm", "gru")},
    "jordan": {"kind": "rnn", "feedback": "output"},
    "stepped": {"kind": "lstm", "input_gate": "hard_sigmoid", "recurrent_dropout": 0.1, "truncate": 3},
}


@pytest.mark.parametrize("given", [{}, {"activation": "relu"}])
@pytest.mark.parametrize("kind", ["rnn", "lstm", "gru"])
def test_outputs_and_gradients_equal_those_on_the_cpu(kind, given):
    torch.manual_seed(0)
    here, window = (
        build_encoder(kind, EncoderSettings(layers=2, **given), 6, 3).double(),
        torch.randn(5, 6, 3).double(),
    )
    found = []
    for encoder, inputs in ((here, window), (copy.deepcopy(here).cuda(), window.cuda())):
        encoded = encoder(inputs)
        found.append((encoded, torch.autograd.grad(encoded.sin().sum(), [*encoder.parameters()])))
    torch.testing.assert_close(*found, check_device=False)


@pytest.mark.parametrize("workers", [1, 2])
def test_every_network_solves_the_toy_and_is_stored_for_a_cpu(workers, tmp_path):
    study = study_of({"target": "sales", "known": ["promotion"]}, horizon=7, models=NETWORKS, workers=workers)
    study.warm_up()
    experiment = experiment_of(shop(500), study)
    [fold] = experiment.numbers("test")
    view = experiment.view(fold)
    actual = actual_after(view)
    with Workers(workers).sharing(experiment) as pool:
        fitted = pool.map(
            lambda data, name: (
                fit_model(data, Job(name, study.models[name], fold, 0)),
                torch.cuda.max_memory_allocated(),
            ),
            list(NETWORKS),
        )
    for model, gpu_bytes in fitted:
        model.save(tmp_path)
        loaded = build_model(model.settings)
        loaded.load(tmp_path)
        assert gpu_bytes and not any(weights.is_cuda for weights in model.net.parameters())
        assert np.nanmean(np.abs(loaded.forecast(view).median / actual - 1)) < 0.04
