import io
import json
from pathlib import Path

import pytest

from acqenv_cli import main
from tests.helpers import clinic_frame

PRICES = "feature,price,test,fee_group,fee,empty\nage,0\nmarker,5.17,,blood,2.10\nsugar,3.10,,blood,2.10,no result\n"
PRICES += "pulse,20,ecg\nrhythm,20,ecg\nward,1\n"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clinic_frame().to_csv("patients.csv", index=False)
    Path("prices.csv").write_text(PRICES)

    def run(*arguments, status=0, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        found, printed = main([str(argument) for argument in arguments]), capsys.readouterr()
        assert found == status, printed.err
        return (json.loads(printed.out) if "--json" in arguments and not status else printed.out), printed.err

    return run


@pytest.fixture
def saved(clinic_model, tmp_path):
    clinic_model.save(tmp_path / "model")
    return tmp_path / "model"
