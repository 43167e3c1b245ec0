"""Fashion-MNIST: images of clothes, whose pixels are bought one at a time or in patches."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from acqenv.datasets._table import Table
from acqenv.datasets.download import DataFile
from acqenv.problem.picture import Picture

_SITE = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
_HASHES = {
    "train-images-idx3": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}
FILES = {name: DataFile(f"fashion/{name}-ubyte.gz", f"{_SITE}/{name}-ubyte.gz", sha) for name, sha in _HASHES.items()}
_CLASSES = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")
_SIDE = 28
_PATCH = 4
# Norcliffe et al. (2025) chose these pixels, and shuffle the training images with this seed.
_TWENTY = (10, 38, 121, 146, 202, 246, 248, 341, 343, 362, 406, 434, 454, 490, 546, 574, 580, 602, 742, 770)
_SPLIT_SEED = 7508
_N_TRAIN = 50_000


def fashion(rng: np.random.Generator) -> Table:
    """One of 10 kinds of clothing, from the 784 pixels of its image (70,000 rows)."""
    return _images(range(_SIDE**2))


def fashion20(rng: np.random.Generator) -> Table:
    """Fashion with only 20 of its pixels (70,000 rows)."""
    return _images(_TWENTY)


def fashion_patches(rng: np.random.Generator) -> Table:
    """Fashion, bought as 49 patches of 4 by 4 pixels (70,000 rows)."""
    prices = {
        _name(pixel): {"price": 1, "test": f"patch_{pixel // _SIDE // _PATCH}_{pixel % _SIDE // _PATCH}"}
        for pixel in range(_SIDE**2)
    }
    return dataclasses.replace(fashion(rng), prices=prices)


def _images(pixels: Sequence[int]) -> Table:
    import pandas as pd

    def read(part: str, rows: np.ndarray | slice) -> pd.DataFrame:
        images = _numbers(f"{part}-images-idx3", header=16).reshape(-1, _SIDE**2)[rows][:, list(pixels)]
        frame = pd.DataFrame(images / np.float32(255), columns=[_name(pixel) for pixel in pixels], copy=False)
        return frame.assign(item=np.array(_CLASSES)[_numbers(f"{part}-labels-idx1", header=8)[rows]])

    published = read("train", np.random.RandomState(_SPLIT_SEED).permutation(60_000))
    frames = {"train": published[:_N_TRAIN], "val": published[_N_TRAIN:], "test": read("t10k", slice(None))}
    return Table(frames, "item", picture=Picture((_SIDE, _SIDE), tuple(pixels)))


def _numbers(name: str, header: int) -> np.ndarray:
    file = FILES[name]
    return np.frombuffer(file.content(), np.uint8, offset=header)


def _name(pixel: int) -> str:
    return f"pixel_{pixel // _SIDE}_{pixel % _SIDE}"
