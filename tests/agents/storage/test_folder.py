import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import acqenv
import agents
from tests.helpers import TINY, Counting, Script, barely_trained, run_python


@pytest.fixture
def saved(clinic_model, tmp_path):
    clinic_model.save(tmp_path / "run")
    return tmp_path / "run"


def test_a_loaded_model_scores_the_same(clinic, clinic_model, saved):
    assert sorted(path.suffix for path in saved.iterdir()) == [".json", *[".safetensors"] * 3]
    loaded = agents.load(saved)
    assert acqenv.evaluate(loaded, clinic) == acqenv.evaluate(clinic_model, clinic)
    assert (loaded.details["agent"], loaded.details["settings"]["n_envs"]) == ("odin", 128)


@barely_trained
def test_the_rules_and_a_vae_predictor_are_saved(clinic, tmp_path):
    model = agents.train(
        clinic, "odin", budget=(2, 9), missing="refund", predictor="pvae", settings=TINY, progress=False
    )
    model.save(tmp_path)
    loaded = agents.load(tmp_path)
    assert (loaded.budget, loaded.missing, loaded.predictor.name) == ((2, 9), "refund", "pvae")
    assert acqenv.evaluate(loaded, clinic) == acqenv.evaluate(model, clinic)


def test_a_users_own_parts_are_handed_in_again(clinic, tmp_path):
    policy, predictor = Script(clinic, [0]), Counting(clinic)
    agents.Acquirer.from_policy(clinic, policy, predictor).save(tmp_path)
    with pytest.raises(ValueError, match=r"own predictor \(Counting\)"):
        agents.load(tmp_path)
    with pytest.raises(ValueError, match="own policy"):
        agents.load(tmp_path, predictor=predictor)
    assert acqenv.evaluate(agents.load(tmp_path, predictor=predictor, policy=policy), clinic)["mean_features"] == 1


def test_a_model_that_was_loaded_with_another_policy_saves_as_the_users_own(clinic, saved):
    agents.load(saved, policy=Script(clinic, [0])).save(saved)
    with pytest.raises(ValueError, match="your own policy"):
        agents.load(saved)


def test_saving_again_replaces_the_model_and_keeps_other_files(clinic, saved):
    (saved / "notes.txt").write_text("mine")
    agents.Acquirer.from_policy(clinic, Script(clinic, []), Counting(clinic)).save(saved)
    assert sorted(path.name.split("-")[0] for path in saved.iterdir()) == ["generator", "manifest.json", "notes.txt"]


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_a_folder_of_something_else_is_never_replaced(clinic_model, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(FileExistsError):
            clinic_model.save(path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


@barely_trained
def test_a_save_that_dies_at_any_step_leaves_a_whole_model(clinic, clinic_model, saved, tmp_path, monkeypatch):
    newer = agents.train(clinic, "odin", settings=TINY, progress=False)
    old, new = (acqenv.evaluate(model, clinic) for model in (clinic_model, newer))
    found = []
    for fatal in range(5):  # three files are put in place, then two are removed
        folder, calls = shutil.copytree(saved, tmp_path / str(fatal)), iter(range(9))

        def dying(original, calls=calls, fatal=fatal):
            def call(*args):
                if next(calls) == fatal:
                    raise KeyboardInterrupt
                return original(*args)

            return call

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", dying(Path.replace))
            patch.setattr(Path, "unlink", dying(Path.unlink))
            newer.save(folder)
        found.append(acqenv.evaluate(agents.load(folder), clinic))
        newer.save(folder)
        assert len(list(folder.iterdir())) == 4
    assert found == [old, old, old, new, new]


def edit_manifest(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("pattern", "spoil", "message"),
    [
        ("policy-*", lambda content: content[:-1], "truncated or altered"),
        ("predictor-*", lambda content: content[:-1] + bytes([content[-1] ^ 1]), "truncated or altered"),
        ("policy-*", None, "is missing"),
        ("*.json", lambda content: content[:200], "not valid JSON"),
        ("*.json", lambda content: content.replace(b"5.17", b"5.71"), "altered after saving"),
        ("*.json", edit_manifest(format_version=99), "format version 99.*Upgrade"),
        ("*.json", lambda content: b"[]", "not a saved model"),
        ("*.json", None, "no manifest.json"),
    ],
)
def test_a_damaged_or_newer_model_is_explained(saved, pattern, spoil, message):
    (path,) = saved.glob(pattern)
    path.write_bytes(spoil(path.read_bytes())) if spoil else path.unlink()
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        agents.load(saved)


def test_a_fresh_process_without_pickle_or_the_training_file_gives_the_same_cases(clinic_model, saved):
    code = """
import json, pickle, sys
import torch, agents

def refuse(*args, **kwargs):
    raise RuntimeError("pickle was used")

pickle.load = pickle.loads = pickle.Unpickler = torch.load = refuse
sys.addaudithook(lambda event, _: refuse() if event == "pickle.find_class" else None)
case = agents.load(sys.argv[1]).start({"age": 61})
first = case.next()
case.tell({"marker": 12.3})
print(repr((first, case.next(), case.probabilities)))
"""
    case = clinic_model.start({"age": 61})
    first = case.next()
    case.tell({"marker": 12.3})
    assert run_python(code, saved, cwd=saved) == repr((first, case.next(), case.probabilities))


def test_the_committed_model_of_format_1_still_gives_its_recorded_answers():
    """Never rebuild this fixture. A new format adds one of its own beside it."""
    folder = Path(__file__).parents[2] / "fixtures" / "format-1"
    model, recorded = agents.load(folder / "model"), json.loads((folder / "expected.json").read_text())
    trace = model.acquire(pd.DataFrame(recorded["rows"]))
    assert (trace.order, trace.spent.tolist()) == (recorded["order"], recorded["spent"])
    np.testing.assert_allclose(trace.probabilities, recorded["probabilities"], atol=1e-4)
    assert model.resume(recorded["case"]).order == ["marker"]
