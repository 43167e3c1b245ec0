"""What a live case asks for."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    """A test that the policy wants, and why.

    Attributes
    ----------
    test : str
    features : tuple of str
        The values to give to :meth:`Case.tell`: those of the test's features that the case does not have yet.
    price : float
        With any shared fee not yet paid.
    preference : float or None
        The policy's probability for this test among the legal actions; None if it has no scores.
    runner_up, runner_up_preference
        Its second choice, a test's name or ``"STOP"``, and the probability of that; None if there is none.
    at_random : bool
        Whether it is one of the further tests of a case that explores, and not the policy's choice.

    Examples
    --------
    >>> Request("ecg", ("pulse", "rhythm"), 20.0, 0.8, "STOP", 0.2).why
    'preference 80%; runner-up STOP with 20%'
    """

    test: str
    features: tuple[str, ...]
    price: float
    preference: float | None = None
    runner_up: str | None = None
    runner_up_preference: float | None = None
    at_random: bool = False

    @property
    def why(self) -> str:
        """The preferences as a phrase."""
        if self.at_random:
            return "a further test, chosen at random"
        if self.preference is None:
            return "the policy's choice"
        if self.runner_up is None:
            return "the only option left"
        return f"preference {self.preference:.0%}; runner-up {self.runner_up} with {self.runner_up_preference:.0%}"
