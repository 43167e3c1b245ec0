import numpy as np
import pytest
import torch

from generative import Columns, PartialVAE, PointNetModel, PredictorSettings, Rows, VAESettings
from generative.fitting.layers import PointNet
from generative.pointnet.network import PredictorNetwork
from generative.vae.network import VAENetwork

COLUMNS = Columns((0, 3, 0, 2, 0))


def partial_rows(share, n=50):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n, 5)).astype(np.float32)
    values[:, 1], values[:, 3] = rng.integers(3, size=n), rng.integers(2, size=n)
    return values, rng.random((n, 5)) < share


def test_widen_puts_numbers_first_and_zeroes_what_is_unseen():
    values = np.array([[1.5, 2, np.nan, 0, -1]], dtype=np.float32)
    wide = COLUMNS.widen(values, np.array([[True, True, False, False, True]]))
    assert wide.tolist() == [[1.5, 0, -1, 0, 0, 1, 0, 0]]
    assert COLUMNS.narrow(wide).tolist() == [[1.5, 2, 0, 0, -1]]


@pytest.mark.parametrize("share", [0.0, 0.1, 0.9])
def test_point_net_equals_the_papers_formula(share):
    values, observed = partial_rows(share)
    net, wide = PointNet(COLUMNS, 7, 4), torch.tensor(COLUMNS.widen(values, observed))
    x = wide[..., None]
    points = net.shared(torch.cat([x, x * net.embedding, net.bias.expand(len(x), -1, -1)], dim=2)).relu()
    present = torch.cat([torch.tensor(observed[:, COLUMNS.numeric]).float(), wide[:, 3:]], dim=1)
    torch.testing.assert_close(net(wide, torch.tensor(observed)), (points * present[..., None]).sum(1))


@pytest.mark.parametrize("preset", [False, True])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_numpy_passes_equal_the_torch_networks(preset, n_classes):
    values, observed = partial_rows(0.5)
    rows = Rows(values, np.arange(50) % 3 if n_classes else np.linspace(0, 1, 50))
    tensors = torch.tensor(values), torch.tensor(observed)

    settings = PredictorSettings.paper() if preset else PredictorSettings()
    network = PredictorNetwork(COLUMNS, n_classes, settings, rows)
    output = network._encode(network._code(*tensors)).detach()
    expected = output.softmax(1) if n_classes else output[:, 0] * network.target_std + network.target_mean
    frozen = PointNetModel(COLUMNS, n_classes, settings, network.export())
    np.testing.assert_allclose(frozen.predict(values, observed), expected, atol=1e-5)

    settings = VAESettings.paper() if preset else VAESettings()
    network = VAENetwork(COLUMNS, n_classes, settings, rows)
    expected = network._posterior(network._code(*(torch.nn.functional.pad(part, (0, 1)) for part in tensors)))
    found = PartialVAE(COLUMNS, n_classes, settings, network.export()).posterior(values, observed)
    np.testing.assert_allclose(found, torch.stack(expected).detach(), atol=1e-5)
