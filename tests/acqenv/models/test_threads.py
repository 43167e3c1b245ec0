import threading

import pytest

from acqenv.models.threads import side_by_side, using_threads


def test_jobs_run_at_once_and_their_results_keep_their_order():
    meeting = threading.Barrier(3, timeout=30)
    with using_threads(3):
        assert side_by_side(lambda n=n: (meeting.wait(), n)[1] for n in range(3)) == [0, 1, 2]


def test_one_thread_means_the_callers_own_however_jobs_are_nested():
    with using_threads(1):
        found = side_by_side([lambda: side_by_side([threading.get_ident] * 3)] * 2)
    assert found == [[threading.get_ident()] * 3] * 2


@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_jobs_error_reaches_the_caller(n_threads):
    with using_threads(n_threads), pytest.raises(ZeroDivisionError):
        side_by_side([lambda: 1, lambda: 1 / 0, lambda: 3])
