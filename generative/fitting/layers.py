"""The PointNet set encoder and its companions, in torch."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from generative.columns import Columns

# Below this share of observed cells, gathering them is faster than computing every cell.
_SPARSE_BELOW = 0.3
_MOST_DENSE = 2**22  # and so it is when every cell's result together would be larger than this


class PointNet(nn.Module):
    """Encode any subset of a row's features as one vector (Qi et al. 2017; Ma et al. 2019).

    Feature *d* owns an embedding *e* and a bias *b*. A shared layer maps ``[x, x * e, b]`` to `size` numbers,
    a ReLU follows, and the results of the observed features are summed. Each category of a categorical
    column is a feature of its own with ``x = 1``.

    Parameters
    ----------
    columns : Columns
    size : int
        The length of the output, K.
    embedding_size : int
        The length of *e* and of *b*.
    """

    numeric: Tensor

    def __init__(self, columns: Columns, size: int = 20, embedding_size: int = 16) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(columns.width, embedding_size))
        self.bias = nn.Parameter(torch.randn(columns.width, embedding_size))
        self.shared = nn.Linear(1 + 2 * embedding_size, size)
        self.register_buffer("numeric", torch.tensor(columns.numeric), persistent=False)

    def lines(self) -> tuple[Tensor, Tensor]:
        """The shared layer is linear in *x*: return each feature's slope and intercept, both (width, K)."""
        size = self.embedding.shape[1]
        on_value, on_embedding, on_bias = self.shared.weight.T.split([1, size, size])
        return on_value + self.embedding @ on_embedding, self.bias @ on_bias + self.shared.bias

    def forward(self, wide: Tensor, observed: Tensor) -> Tensor:
        """Map wide rows (B, width), 0 where unseen, and their observed bits (B, n_features) to (B, K)."""
        slope, intercept = self.lines()
        n = len(self.numeric)
        code = wide[:, n:] @ torch.relu(slope[n:] + intercept[n:])
        numbers, seen = wide[:, :n], observed[:, self.numeric].to(wide.dtype)
        if seen.sum() < _SPARSE_BELOW * seen.numel() or seen.numel() * code.shape[1] > _MOST_DENSE:
            row, column = seen.nonzero(as_tuple=True)
            points = torch.addcmul(
                intercept.index_select(0, column), slope.index_select(0, column), numbers[row, column, None]
            )
            return code.index_add(0, row, points.relu_())
        inputs = torch.stack([numbers.T, seen.T], dim=2)
        return code + torch.bmm(inputs, torch.stack([slope[:n], intercept[:n]], dim=1)).relu_().sum(0)


def mlp(sizes: Sequence[int]) -> nn.Sequential:
    """Linear layers of the given sizes with a ReLU between each two."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])
