"""On random price lists with requirements, overlaps, fees and budgets, all play agrees with a plain referee."""

import operator
import zlib

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import acqenv
import agents
from acqenv.episode.policies import ScoringPolicy
from tests.helpers import Counting, by_hand

NAMES = list("abcde")
CHECKS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "=": lambda x, own: x in own}


@st.composite
def problems(draw):
    """A table, and tests as plain dicts with prices in cents. A test requires only earlier ones."""
    rng, tests, fees = np.random.default_rng(draw(st.integers(0, 99))), {}, {"g": draw(st.integers(1, 200)), None: 0}
    frame = pd.DataFrame(rng.integers(-20, 20, (30, 5)) / 10, columns=NAMES).assign(e=list("xyz") * 10)
    frame = frame.mask(rng.random((30, 5)) < 0.2).assign(y=np.arange(30) % 2)
    for number, first in enumerate([*NAMES[1:], *draw(st.lists(st.sampled_from(NAMES[1:]), max_size=2))]):
        sold = sorted({"a", *(name for test in tests.values() for name in test["features"])})
        numeric = st.tuples(
            st.sampled_from([name for name in sold if name != "e"]),
            st.sampled_from([">", ">=", "<", "<="]),
            st.integers(-10, 10).map(lambda n: n / 10),
        )
        kinds = [numeric, *[st.just(("e", "=", "xy"))] * ("e" in sold)]
        kinds += [st.sampled_from(list(tests)).map(lambda name: (name, "", ""))] if tests else []
        requires = draw(st.lists(st.one_of(kinds), max_size=2))
        tests[f"t{number}"] = {
            "features": {first, *draw(st.lists(st.sampled_from(NAMES[1:]), max_size=1))},
            "price": draw(st.integers(0 if requires and tests else 1, 300)),
            "group": draw(st.sampled_from(list(fees))),
            "requires": requires,
        }
    lines = [{"feature": "a", "price": 0}]
    for name, test in tests.items():
        text = ";".join(f"{a}{sign}{'|'.join(b) if sign == '=' else b}" for a, sign, b in test["requires"])
        own = {"price": test["price"] / 100, "test": name, "requires": text, "fee_group": test["group"]}
        lines += [{"feature": one, "fee": fees[test["group"]] / 100, **own} for one in sorted(test["features"])]
    task = acqenv.Task.from_frame(
        frame, "y", prices=pd.DataFrame(lines), val=frame, test=frame, keep=True, empty="no result"
    )
    rules = {
        "budget": draw(st.integers(0, 900)) / 100,
        "missing": draw(st.sampled_from(["charge", "refund", "unavailable"])),
    }
    return task, frame, (tests, fees), rules


class Referee:
    def __init__(self, tests, fees, row, budget, missing, have=()):
        self.tests, self.fees, self.row, self.budget, self.missing = (
            tests,
            dict(fees),
            row,
            round(100 * budget),
            missing,
        )
        self.settled, self.tried, self.spent = {"a", *have}, set(), 0

    def asking(self, name):
        return self.tests[name]["price"] + self.fees[self.tests[name]["group"]]

    def has_result(self, name):
        return self.row[list(self.tests[name]["features"] - self.settled)].notna().any()

    def holds(self, name, sign, value):
        if not sign:
            return self.tests[name]["features"] <= self.settled
        return name in self.settled and pd.notna(self.row[name]) and CHECKS[sign](self.row[name], value)

    def legal(self):
        return {
            name
            for name, test in self.tests.items()
            if name not in self.tried
            and test["features"] - self.settled
            and all(self.holds(*condition) for condition in test["requires"])
            and self.spent + self.asking(name) <= self.budget
            and (self.missing != "unavailable" or self.has_result(name))
        }

    def buy(self, name, refused=False):
        assert name in self.legal()
        self.tried.add(name)
        if not refused and (self.missing == "charge" or self.has_result(name)):
            self.spent += self.asking(name)
            self.fees[self.tests[name]["group"]] = 0
            self.settled |= self.tests[name]["features"]


class Whimsical(ScoringPolicy):
    """Never stops, and likes tests in an order that depends on what it has tried."""

    def scores(self, state, rules):
        likes = [np.random.default_rng(zlib.crc32(row.tobytes())).random(len(row)) for row in state.attempted]
        return np.pad(likes, ((0, 0), (0, 1)))


@given(problems(), st.integers(0, 999))
def test_an_env_allows_and_bills_just_what_the_referee_does(problem, seed):
    task, frame, menu, rules = problem
    env, rng = acqenv.AcquisitionEnv(**by_hand(task, **rules)), np.random.default_rng(seed)
    for row in rng.integers(30, size=3):
        env.reset(seed=seed, options={"row": row})
        referee, is_over = Referee(*menu, frame.iloc[row], **rules), False
        while not is_over:
            legal = [test.name for test, bit in zip(task.tests, env.action_masks(), strict=False) if bit]
            assert set(legal) == referee.legal()
            if legal:
                referee.buy(name := rng.choice(legal))
            *_, is_over, _, info = env.step(task.prices.index[name] if legal else len(task.tests))
        assert not referee.legal() and round(100 * info["spent"]) == referee.spent <= referee.budget


@given(problems(), st.integers(0, 999))
def test_replay_and_live_cases_keep_the_rules(problem, seed):
    task, frame, menu, rules = problem
    model, rng = (
        agents.Acquirer.from_policy(task, Whimsical(task.schema), Counting(task), **rules),
        np.random.default_rng(seed),
    )
    rows = frame.sample(3, random_state=seed)
    trace = model.acquire(rows)
    for (_, row), order, spent in zip(rows.iterrows(), trace.order, trace.spent, strict=True):
        referee = Referee(*menu, row, **rules)
        for name in order:
            referee.buy(name)
        assert not referee.legal() and round(100 * spent) == referee.spent

        have = {name: row[name] for name in NAMES[1:] if rng.random() < 0.25 and pd.notna(row[name])}
        case, referee = model.start({"a": row["a"]}, have=have), Referee(*menu, row, rules["budget"], "charge", have)
        while request := case.next():
            assert round(100 * request.price) == referee.asking(request.test)
            assert set(request.features) == menu[0][request.test]["features"] - referee.settled
            referee.buy(request.test, refused := rng.random() < 0.2)
            case.skip() if refused else case.tell(row[list(request.features)])
            case = model.resume(case.to_json())
        assert not referee.legal() and round(100 * case.spent) == referee.spent <= referee.budget
