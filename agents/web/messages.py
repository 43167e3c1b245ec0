"""What the server takes and gives. The OpenAPI description is made from these classes."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema

_LONGEST = 1000  # characters in a name or a value


def _plain(value: Any) -> Any:
    if isinstance(value, list | dict) or (isinstance(value, str) and len(value) > _LONGEST):
        raise ValueError(f"it must be a number, a text of up to {_LONGEST} characters, true, false or null")
    str(value).encode()  # half of a surrogate pair is a ValueError
    return value


Name = Annotated[str, Field(max_length=_LONGEST)]
Label = str | int | float | bool
Value = Annotated[Any, AfterValidator(_plain), WithJsonSchema({"type": ["number", "string", "boolean", "null"]})]


class Done(BaseModel):
    """A test that has been done or refused."""

    model_config = ConfigDict(extra="forbid", strict=True)

    test: Name
    paid: float | None = Field(default=None, ge=0, le=1e10, description="What it cost, if not today's price.")


class Step(BaseModel):
    """All that has happened in a case so far. Every field is optional."""

    model_config = ConfigDict(extra="forbid", strict=True)

    known: dict[Name, Value] | None = Field(
        default=None,
        description='Every value gathered so far. Each is paid for when it is asked for. null or "?" is no result.',
    )
    have: dict[Name, Value] | None = Field(
        default=None, description="Results already in hand: free, and never asked for."
    )
    skip: list[Name] | None = Field(default=None, description="Tests to refuse when they are asked for.")
    budget: float | None = Field(
        default=None, ge=0, allow_inf_nan=False, description="A cap on the bill; by default the model's."
    )
    done: list[Done] | None = Field(
        default=None, description="The steps so far, in order. They stand even if the policy would now ask otherwise."
    )
    check: list[Name] | None = Field(
        default=None, description="Features that a person has just typed. An unusual value is refused as a doubt."
    )
    fingerprint: Name | None = Field(default=None, description="That of the model which the case was begun with.")
    explore: float = Field(default=0, ge=0, le=1, description="The chance that the case gets further tests at random.")
    seed: int | None = Field(default=None, ge=0, description="With explore: the case's own number, at every step.")


class Request(BaseModel):
    """The test to do next."""

    test: str
    features: list[str] = Field(description="The values to add to known.")
    price: float = Field(description="With any shared fee not yet paid.")
    preference: float | None = Field(description="The policy's probability for this test.")
    runner_up: str | None = Field(description="Its second choice: a test, or STOP.")
    runner_up_preference: float | None
    at_random: bool = Field(description="Whether it is a further test of a case that explores.")
    why: str = Field(description="What it could change, and what that is worth against its price.")


class Reason(BaseModel):
    """What one known feature, or one test, did to the answer."""

    name: str
    value: Label | dict[str, Label | None] | None = Field(description="By feature for a panel; null for no result.")
    change: float = Field(description="In the probability of the prediction, or in the number.")
    text: str


class Reply(BaseModel):
    """Where the case stands."""

    request: Request | None
    round: list[Request] | None = Field(
        default=None, description="With rounds: the tests to order together, `request` first."
    )
    rounds: int | None = Field(default=None, description="With rounds: how many have brought all their results.")
    waited: float | None = Field(default=None, description="And their lengths, summed.")
    referred: bool | None = Field(default=None, description="With a referral cost: whether a person should decide.")
    done: bool
    prediction: Label
    probabilities: dict[str, float] | None = Field(description="By class; null for a numeric target.")
    spent: float
    order: list[str] = Field(description="The tests asked for and answered so far, refused ones included.")
    reason: str | None = Field(default=None, description="Why the case is referred, or not given its likeliest class.")
    prior: float = Field(description="The probability of the prediction, or the number, before anything was known.")
    reasons: list[Reason] = Field(description="Their changes add up from the prior to the belief now.")
    interval: tuple[float, float] | None = None
    guaranteed: bool | None = Field(
        default=None, description="If the model has a guarantee: whether it covers this case."
    )
    caveat: str | None = Field(default=None, description="Why it does not.")
    paid: list[float] | None = Field(default=None, description="With done: what each of those steps cost.")
    values: dict[str, str | None] | None = Field(default=None, description="With done: each value as it was read.")
    warnings: list[str] = Field(default=[], description="Values that are far outside the training rows.")


class Feature(BaseModel):
    """One column of the table."""

    name: str
    type: str = Field(description="numeric or categorical.")
    known: bool = Field(description="Whether it is free, and given at the start.")
    categories: list[Label] | None
    unit: str | None
    low: float | None = Field(description="The lowest number in training.")
    high: float | None
    usual: str = Field(description="A sentence on the numbers to expect, or nothing.")
    is_date: bool


class Test(BaseModel):
    """What one request buys."""

    name: str
    features: list[str]
    price: float
    fee_group: str | None
    fee: float
    requires: list[str] = Field(description="Its conditions, as a price list writes them.")
    opens: list[str] = Field(description="The tests that may have to wait for it.")


class Target(BaseModel):
    """What is predicted."""

    name: str
    kind: str = Field(description="classification or regression.")
    classes: list[Label] | None
    unit: str | None


class Model(BaseModel):
    """What the model asks for and answers."""

    fingerprint: str = Field(description="A hash of the policy, its predictor, its terms and the prices.")
    agent: str | None
    target: Target
    features: list[Feature]
    tests: list[Test]
    budget: float | None = Field(description="The default cap on a bill; null for none.")
    stakes: str | None = Field(
        description="A known feature that every case must have, as it multiplies the error costs."
    )
    currency: str
    decimals: int = Field(description="How many to show in an amount.")
    coverage: float | None = Field(description="The share of the cases that its intervals are meant to hold.")
    promise: str | None = Field(description="Its guarantee, in a sentence.")


class Mistake(BaseModel):
    """One thing that is wrong with a body."""

    loc: list[str | int] = Field(description="Where, as in body, known, age.")
    msg: str
    type: str


class Mistakes(BaseModel):
    """The reply to a body that cannot be used."""

    detail: list[Mistake]
