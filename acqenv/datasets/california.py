"""House values in the districts of California, from the census of 1990."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from acqenv.datasets._table import Table, shuffled_splits
from acqenv.datasets.download import DownloadError, own_copy
from acqenv.files import cache_dir

if TYPE_CHECKING:
    import pandas as pd

PATH = "california/cal_housing.data"
_TARGET = "MedHouseVal"
_N_ROWS = 20_640


def california(rng: np.random.Generator) -> Table:
    """A district's median house value in $100,000, from 8 census features (20,640 rows; regression)."""
    return Table(shuffled_splits(_districts(), rng), _TARGET, "regression")


def california4(rng: np.random.Generator) -> Table:
    """The quartile of California's house value, from the same 8 features (20,640 rows)."""
    frame = _districts()
    value = frame.pop(_TARGET)
    frame["quartile"] = 1 + np.searchsorted(value.quantile([0.25, 0.5, 0.75]), value)  # on a cut: the lower class
    return Table(shuffled_splits(frame, rng, held_out=0.1), "quartile")


def _districts() -> pd.DataFrame:
    """The table as scikit-learn gives it, which checks the download itself."""
    import pandas as pd
    from sklearn.datasets import fetch_california_housing

    if (path := own_copy(PATH)) is None:
        try:
            return fetch_california_housing(data_home=cache_dir() / "data" / "california", as_frame=True).frame
        except OSError as error:
            raise DownloadError(
                f"scikit-learn could not download the California housing table: {type(error).__name__}. "
                f"Set ACQENV_DATA to a folder that holds StatLib's file as {PATH}."
            ) from error
    raw = pd.read_csv(path, header=None)
    if raw.shape != (_N_ROWS, 9) or raw.select_dtypes("number").count().sum() < raw.size:
        raise DownloadError(f"{path} is not the published file, which has {_N_ROWS:,} rows of 9 numbers.")
    longitude, latitude, age, rooms, bedrooms, people, households, income, value = (raw[column] for column in raw)
    return pd.DataFrame(
        {
            "MedInc": income,
            "HouseAge": age,
            "AveRooms": rooms / households,
            "AveBedrms": bedrooms / households,
            "Population": people,
            "AveOccup": people / households,
            "Latitude": latitude,
            "Longitude": longitude,
            _TARGET: value / 100_000,
        }
    )


def content() -> bytes:
    """The table in the form of StatLib's file."""
    if (path := own_copy(PATH)) is not None:
        _districts()
        return path.read_bytes()
    frame = _districts()
    households = (frame["Population"] / frame["AveOccup"]).round()
    rooms, bedrooms = ((frame[name] * households).round() for name in ("AveRooms", "AveBedrms"))
    columns = [frame["Longitude"], frame["Latitude"], frame["HouseAge"], rooms, bedrooms, frame["Population"]]
    columns += [households, frame["MedInc"], (frame[_TARGET] * 100_000).round()]
    return "".join(",".join(map(repr, row)) + "\n" for row in np.column_stack(columns).tolist()).encode()
