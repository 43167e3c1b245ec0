import json
import os
import socket

# Tests run in several processes, and the networks are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

import acqenv
import agents
from acqenv_cli import main
from tests.helpers import QUICK, clinic_task

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ACQENV_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="session")
def _loopback_only():
    """No test may reach a publisher, even by accident."""
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host not in ("127.0.0.1", "localhost"):
            raise AssertionError(f"A test tried to reach {host}.")
        return resolve(host, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", guarded)
        patch.setenv("no_proxy", "*")
        yield


@pytest.fixture(scope="session")
def cube():
    return acqenv.load_task("Cube")


@pytest.fixture(scope="session")
def clinic():
    return clinic_task()


@pytest.fixture(scope="session")
def clinic_model(clinic):
    return agents.train(clinic, "odin", settings=QUICK, progress=False)


@pytest.fixture
def browser():
    """At a phone's width."""
    from tests.browser import chromium

    with chromium() as driver:
        yield driver


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `acqenv` in an empty folder, and gives what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def command(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out) if "--json" in line else printed.out

    return command
