import pytest
import torch
from torch import nn
from torch.nn import functional

from sedstudy.models import gating
from sedstudy.models.base import Sizes
from sedstudy.models.blocks import FrequencyDynamicConvolution
from sedstudy.models.detector import Detector
from sedstudy.models.dropout import dropout
from sedstudy.models.recurrent import BiGru

SMALL = {"model.filters": [4, 6, 6], "model.rnn_size": 5}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("attention", "parameters"), [("class", 1_112_420), ("none", 1_109_850)])
def test_the_default_network_is_the_dcase_2022_baseline(attention, parameters):
    detector = Detector({"model.attention": attention}, Sizes(classes=10, mels=128))
    assert sum(parameter.numel() for parameter in detector.parameters()) == parameters
    assert detector(torch.randn(1, 624, 128)).frames.shape == (1, 156, 10)


def test_the_depth_of_the_gru_is_an_option():
    assert [
        len(Detector({"model.rnn_layers": layers}, Sizes(2, 16)).network.recurrent)
        for layers in (0, 1, 3)
    ] == [
        0,
        1,
        3,
    ]


@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"model.block": "frequency_dynamic"},
        {"model.activation": "relu"},
        {"model.attention": "time", "pooling.type": "auto"},
        {"pooling.type": "max"},
    ],
    ids=str,
)
def test_a_padded_clip_gets_the_output_that_it_gets_alone(choices):
    detector = Detector(SMALL | choices, Sizes(3, 16)).eval()
    decibels, mask = torch.randn(2, 48, 16) * 10, torch.arange(12) < torch.tensor([[12], [5]])
    decibels[1, 20:] = 70
    padded, alone = detector(decibels, mask), detector(decibels[1:, :20])
    torch.testing.assert_close(padded.frames[1:, :5], alone.frames)
    torch.testing.assert_close(padded.tags[1:], alone.tags)


def gradients(output, inputs, seed=1):
    return torch.autograd.grad(
        output,
        inputs,
        torch.randn(
            output.shape, dtype=output.dtype, generator=torch.Generator().manual_seed(seed)
        ),
    )


def test_the_written_out_gru_equals_torchs():
    ours, stock = BiGru(4, 3).double(), nn.GRU(4, 3, batch_first=True, bidirectional=True).double()
    for mine, theirs in zip(ours.parameters(), stock.parameters(), strict=True):
        theirs.data.copy_(mine)
    values = torch.randn(2, 7, 4, dtype=torch.float64, requires_grad=True)
    output, expected = ours(values, None), stock(values)[0]
    torch.testing.assert_close(output, expected)
    torch.testing.assert_close(
        gradients(output, [values, *ours.parameters()]),
        gradients(expected, [values, *stock.parameters()]),
    )


@pytest.mark.parametrize("pool", [(2, 2), (1, 2), (1, 1), (3, 4)])
def test_the_fused_gate_equals_the_plain_layers(pool, monkeypatch):
    monkeypatch.setattr(gating, "CHUNK_VALUES_PER_THREAD", 200)
    gate, values = (
        nn.Linear(5, 5).double(),
        torch.randn(3, 6, 9, 5, dtype=torch.float64, requires_grad=True),
    )
    output = gating.gate_drop_pool(values, gate, 0, pool)
    expected = functional.avg_pool2d(
        (gate(values) * values.sigmoid()).permute(0, 3, 1, 2), pool
    ).permute(0, 2, 3, 1)
    torch.testing.assert_close(output, expected)
    torch.testing.assert_close(
        gradients(output, [values, *gate.parameters()]),
        gradients(expected, [values, *gate.parameters()]),
    )


def test_the_fused_gates_gradient_goes_through_its_own_dropout_mask(monkeypatch):
    monkeypatch.setattr(gating, "CHUNK_VALUES_PER_THREAD", 16)
    gate = nn.Linear(2, 2).double()

    def with_one_mask(values):
        torch.manual_seed(3)
        return gating.gate_drop_pool(values, gate, 0.4, (2, 2))

    assert torch.autograd.gradcheck(
        with_one_mask, torch.randn(3, 4, 4, 2, dtype=torch.float64, requires_grad=True)
    )


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    gate, values = nn.Linear(4, 4).requires_grad_(False), torch.zeros(40, 100, 100, 4)
    gate.bias.fill_(2)
    for dropped in (
        dropout(values + 1, rate, True),
        gating.gate_drop_pool(values, gate, rate, (1, 1)),
    ):
        assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.005)
        assert dropped.mean() == pytest.approx(1, abs=0.01)
        assert len({clip.numpy().tobytes() for clip in dropped}) == len(dropped)


def test_a_frequency_dynamic_convolution_mixes_its_kernels_per_frequency():
    layer, values = (
        FrequencyDynamicConvolution(3, 2, kernels=4, temperature=0.5),
        torch.randn(2, 3, 5, 6),
    )
    mixture = (layer.chooser(values.mean(2)) / 0.5).softmax(1)
    kernels = zip(
        layer.bases.weight.split(2), layer.bases.bias.split(2), mixture.unbind(1), strict=True
    )
    expected = sum(
        functional.conv2d(values, weight, bias, padding=1) * share[:, None, None]
        for weight, bias, share in kernels
    )
    torch.testing.assert_close(layer(values, None), expected)
    assert mixture.std(2).min() > 0
