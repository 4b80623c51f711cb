"""The written-out cells against torch and against hand formulas, and the training loop against plain arithmetic."""

import copy
import math

import numpy as np
import pytest
import torch
from torch import nn
from toys import actual_after, experiment_of, shop, study_of

from foresail.errors import ForesailError
from foresail.evaluation.experiment import Job, fit_model
from foresail.models.catalogue import build_model
from foresail.models.encoders import Stepped, build_encoder, hard_sigmoid
from foresail.models.network import Net, Shape
from foresail.models.settings import EncoderSettings, NetworkSettings, TrainingSettings
from foresail.models.training import Rows, train


@pytest.fixture
def window():
    torch.manual_seed(0)
    return torch.randn(5, 6, 3, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_the_written_out_cell_equals_torch_in_outputs_and_gradients(kind, layers, window):
    theirs = kind(3, 4, layers, batch_first=True).double()
    found = []
    for layer in (theirs, Stepped(theirs, EncoderSettings())):
        early, state = layer(window[:, :2])
        late, state = layer(window[:, 2:], state)
        gradients = torch.autograd.grad(early.sin().sum() + late.cos().sum(), [window, *theirs.parameters()])
        found.append((early, late, state, gradients))
    torch.testing.assert_close(*found, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("rnn", {}),
        ("gru", {"layers": 2}),
        ("rnn", {"activation": "sigmoid", "recurrent_dropout": 0.3}),
        ("gru", {"activation": "relu", "recurrent_dropout": 0.3}),
        ("lstm", {"activation": "relu", "input_gate": "hard_sigmoid", "recurrent_dropout": 0.3, "layers": 2}),
    ],
)
def test_gradients_through_time_equal_finite_differences(kind, given, window):
    encoder = build_encoder(kind, EncoderSettings(units=3, **given), 6, 3).double()

    def encode(window, *_weights):
        torch.manual_seed(1)
        return encoder(3 * window)

    assert torch.autograd.gradcheck(encode, (window, *encoder.parameters()))


def test_torch_layers_are_used_unless_a_setting_needs_more():
    for given, fast in (
        ({"truncate": 2}, True),
        ({"activation": "tanh"}, True),
        ({"activation": "relu"}, False),
    ):
        assert isinstance(build_encoder("lstm", EncoderSettings(**given), 6, 3).recurrent, nn.LSTM) == fast


def test_the_hard_sigmoid_gates_the_input_alone_and_relu_replaces_both_tanh(window):
    assert hard_sigmoid(torch.tensor([-2, -1, 0, 0.5, 1, 2])).tolist() == [
        0,
        0,
        0.5,
        0.75,
        1,
        1,
    ]
    settings = EncoderSettings(units=4, input_gate="hard_sigmoid", activation="relu")
    encoder = build_encoder("lstm", settings, 6, 3).double()
    w_in, w_state, b_in, b_state = (each.detach().numpy() for each in encoder.parameters())
    hidden = memory = np.zeros((5, 4))
    for x in 3 * window.detach().numpy().swapaxes(0, 1):
        i, f, g, o = np.split(x @ w_in.T + hidden @ w_state.T + b_in + b_state, 4, axis=1)
        memory = memory / (1 + np.exp(-f)) + np.clip((i + 1) / 2, 0, 1) * np.maximum(g, 0)
        hidden = np.maximum(memory, 0) / (1 + np.exp(-o))
    np.testing.assert_allclose(encoder(3 * window).detach(), hidden)


def test_recurrent_dropout_keeps_one_mask_for_a_window_and_is_off_in_forecasts(window):
    encoder = build_encoder("lstm", EncoderSettings(units=40, layers=1, recurrent_dropout=0.5), 6, 3).double()
    encoder(window[:1]).sum().backward()
    never_used = (encoder.recurrent.weights.weight_hh_l0.grad == 0).all(dim=0)
    assert 10 < never_used.sum() < 30
    torch.testing.assert_close(encoder.eval()(window), encoder.recurrent.weights(window)[0][:, -1])


@pytest.mark.parametrize("given", [{}, {"input_gate": "hard_sigmoid"}])
def test_truncation_cuts_the_gradient_and_not_the_memory(given, window):
    whole, cut = (
        build_encoder("lstm", EncoderSettings(truncate=k, **given), 6, 3).double() for k in (None, 2)
    )
    cut.load_state_dict(whole.state_dict())
    torch.testing.assert_close(cut(window), whole(window))
    [gradient] = torch.autograd.grad(cut(window).sum(), window)
    assert gradient.abs().sum(dim=(0, 2)).bool().tolist() == [False] * 4 + [True] * 2


@pytest.mark.parametrize("kind", ["mlp", "gru"])
def test_lookback_hides_the_older_steps(kind, window):
    encoder = build_encoder(kind, EncoderSettings(lookback=2), 6, 3).double()
    torch.testing.assert_close(encoder(window), encoder(window[:, -2:]))


def test_jordans_network_feeds_back_its_own_output(window):
    settings = NetworkSettings(kind="rnn", feedback="output", activation="sigmoid", head=(), dropout=0)
    net, window = Net(settings, Shape(6, 3, 0, 0, 1)), window.detach().float()
    cell, output = net.encoder.recurrent, torch.zeros(5, 1)
    for x in window.unbind(1):
        output = net.head(torch.sigmoid(cell.from_input(x) + output * cell.from_output.weight.T))
    found = net(window, torch.zeros(5, 0), torch.zeros(5, 1, 0), torch.zeros(5, 1, dtype=torch.long))
    torch.testing.assert_close(found[..., 0], output)


@pytest.mark.parametrize(
    "variant",
    [
        {"kind": "rnn", "feedback": "output"},
        {"kind": "lstm", "input_gate": "hard_sigmoid", "recurrent_dropout": 0.1, "truncate": 3},
    ],
)
def test_a_variant_solves_the_toy_repeats_and_survives_saving(variant, tmp_path):
    study = study_of(
        {"target": "sales", "known": ["promotion"]},
        horizon=7,
        models={"net": variant | {"max_steps": 100}},
        features={"window": 5},
    )
    experiment = experiment_of(shop(500), study)
    [fold] = experiment.numbers("test")
    model, again = (fit_model(experiment, Job("net", study.models["net"], fold, 0)) for _ in range(2))
    view, loaded = experiment.view(fold), build_model(model.settings)
    again.save(tmp_path)
    loaded.load(tmp_path)
    np.testing.assert_array_equal(loaded.forecast(view).median, model.forecast(view).median)
    assert np.nanmean(np.abs(model.forecast(view).median / actual_after(view) - 1)) < 0.04


def test_a_setting_of_another_kind_of_network_is_refused():
    with pytest.raises(ForesailError, match="`input_gate` is a setting of lstm, not of gru"):
        study_of(models={"gru": {"input_gate": "hard_sigmoid"}})


RADII = torch.tensor([[1.0], [2.0], [3.0]], dtype=torch.float64)


def learn_the_circle(steps, schedule):
    """c in circumference = c x radius, from a first guess of 6."""
    net = nn.Linear(1, 1, bias=False).double()
    nn.init.constant_(net.weight, 6)
    rows = Rows((RADII,), 2 * math.pi * RADII, torch.ones_like(RADII))
    none = Rows(rows.inputs, rows.values, torch.zeros_like(RADII))
    settings = TrainingSettings(
        optimizer="sgd", learning_rate=0.05, schedule=schedule, epochs=steps, max_steps=None, weight_decay=0
    )
    train(net, rows, none, settings, squared=True)
    return net.weight.item()


@pytest.mark.parametrize("schedule", ["constant", "linear"])
def test_gradient_descent_follows_the_hand_formula_to_two_pi(schedule):
    for steps in (1, 2, 3):
        c = 6
        for step in range(steps):
            slope = sum(2 * (c * r - 2 * math.pi * r) * r for r in (1, 2, 3)) / 3
            c -= 0.05 * (1 - step / steps if schedule == "linear" else 1) * slope
        assert learn_the_circle(steps, schedule) == pytest.approx(c, abs=1e-12)
    assert learn_the_circle(80, schedule) == pytest.approx(2 * math.pi, abs=1e-8)


@pytest.mark.parametrize(("name", "theirs"), [("adam", torch.optim.AdamW), ("sgd", torch.optim.SGD)])
def test_descent_equals_torchs_optimizers(name, theirs):
    ours = nn.Sequential(nn.Linear(1, 3), nn.Tanh(), nn.Linear(3, 1)).double()
    twin = copy.deepcopy(ours)
    settings = TrainingSettings(
        optimizer=name, learning_rate=0.01, schedule="constant", epochs=9, weight_decay=0.3
    )
    rows = Rows((RADII,), RADII**2, torch.ones_like(RADII))
    train(ours, rows, Rows(rows.inputs, rows.values, 0 * rows.weight), settings, squared=False)
    optimizer = theirs(twin.parameters(), lr=0.01, weight_decay=0.3)
    for _ in range(9):
        optimizer.zero_grad()
        nn.functional.l1_loss(twin(RADII), rows.values).backward()
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), twin.state_dict())
