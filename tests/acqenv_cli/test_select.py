import json

import numpy as np
import pandas as pd
import pytest

from acqenv_cli import main

pytestmark = pytest.mark.filterwarnings("default")
WORDS = ["none", "NA", "[bold]x", *(f"w{j}" for j in range(17))]
GROUPS = ["--group", "kind", "--null", "Normal"]


@pytest.fixture
def wide():
    """In the odd sequences, the first two words trade places at random."""
    rng, chances = np.random.default_rng(0), np.full((120, 20), 0.05)
    chances[60:, :2] += 0.045 * rng.choice([-1, 1], (60, 1)) * [1, -1]
    frame = pd.DataFrame(rng.multinomial(200, chances), columns=WORDS)
    return frame.assign(kind=["normal"] * 60 + ["odd"] * 60).rename_axis("text").reset_index()


@pytest.fixture
def select(tmp_path, capsys):
    def select(frame, *flags, status=0, **form):
        frame.to_csv(tmp_path / "counts.csv", index=False, **form)
        found, printed = (
            main(["select", str(tmp_path / "counts.csv"), "--statistic=unbiased", *flags]),
            capsys.readouterr(),
        )
        assert found == status, printed.err
        return printed.err if status else json.loads(printed.out) if "--json" in flags else printed.out

    return select


def as_long(wide):
    return wide.melt(["text", "kind"], var_name="word", value_name="count").query("count > 0")


def test_wide_long_and_one_line_per_occurrence_agree(wide, select):
    expected = select(wide, *GROUPS, "--json")
    assert sorted(expected["selected"]) == ["NA", "none"] and expected["n_sequences"] == 60
    long = as_long(wide)
    lines = long.loc[long.index.repeat(long["count"])].drop(columns="count")
    for found in (select(long, *GROUPS, "--json", sep=";"), select(lines, *GROUPS, "--symbol", "word", "--json")):
        assert found["ranking"] == [pytest.approx(row) for row in expected["ranking"]]


def test_with_no_groups_the_null_is_pooled(wide, select):
    assert sorted(select(as_long(wide).drop(columns="kind"), "--top", "2", "--json")["selected"]) == ["NA", "none"]
    assert "[bold]x" in select(wide, "--top", "20")


def test_numbers_as_names_are_not_taken_for_counts(wide, select):
    long = as_long(wide).drop(columns="kind").assign(word=lambda frame: frame["word"].map(WORDS.index) + 100)
    assert sorted(select(long, "--top", "2", "--json")["selected"]) == ["100", "101"]
    ids = wide.assign(text=np.random.default_rng(0).permutation(120) * 977).rename(columns={"text": "text_id"})
    assert select(ids, "--json")["n_symbols"] == 20


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (as_long, [], "--sequence, --symbol and --group"),
        (lambda wide: wide.assign(w3=-1), [], "Line 2 has -1 in 'w3'"),
        (lambda wide: wide, ["--null", "normal"], "needs --group"),
        (lambda wide: wide, ["--group", "kind", "--null", "normall"], "Did you mean 'normal'"),
        (lambda wide: wide, [*GROUPS, "--anomalous", "normal"], "another group"),
        (lambda wide: wide, ["--top", "2", "--alpha", "0.1"], "only one of"),
    ],
)
def test_mistakes(wide, select, change, flags, message):
    assert message in select(change(wide), *flags, status=2)
