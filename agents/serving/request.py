"""What a live case asks for."""

from __future__ import annotations

from dataclasses import dataclass, field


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
    why : str
        In plain words: what the test could change, and what that is worth against its price.

    Examples
    --------
    >>> case.next().why  # doctest: +SKIP
    'There is about a 30% chance that it changes the answer from well to ill. By itself it is worth about 85.00, ...'
    """

    test: str
    features: tuple[str, ...]
    price: float
    preference: float | None = None
    runner_up: str | None = None
    runner_up_preference: float | None = None
    at_random: bool = False
    why: str = field(default="", compare=False)
