import dataclasses
import json

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

import agents
from acqenv_cli import main
from agents.web import messages
from tests.helpers import SURVEY_PRICES, clinic_frame, run_python, scripted_model, survey_task

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(clinic_model):
    return TestClient(agents.create_app(clinic_model))


def test_the_server_gives_the_answers_of_a_case_at_every_step(client, clinic_model):
    for row in json.loads(clinic_frame(15, seed=3).to_json(orient="records")):
        case = clinic_model.start(known := {"age": row["age"]})
        while True:
            reply, request = client.post("/step", json={"known": known}).json(), case.next()
            messages.Reply.model_validate(reply)
            assert reply["request"] == json.loads(json.dumps(request and dataclasses.asdict(request)))
            assert [reply[key] for key in ("prediction", "probabilities", "spent", "order", "done")] == [
                case.prediction,
                case.probabilities,
                case.spent,
                case.order,
                case.done,
            ]
            if request is None:
                break
            case.tell(results := {name: row[name] for name in request.features})
            known |= results


@pytest.mark.filterwarnings("default")
def test_its_reply_is_that_of_ask(client, clinic_model, tmp_path, capsys):
    clinic_model.save(tmp_path)
    flags = ["--known", "age=610", "--known", "ward=?", "--have", "sugar=5.5", "--skip", "marker", "--budget", "9"]
    assert main(["ask", str(tmp_path), "--json", *flags]) == 0
    body = {"known": {"age": 610, "ward": None}, "have": {"sugar": "5.5"}, "skip": ["marker"], "budget": 9}
    expected = json.loads(capsys.readouterr().out)
    assert client.post("/step", json=body).json() == expected and "'age' = 610" in expected["warnings"][0]
    assert client.post("/step").json() == client.post("/step", json={"budget": None}).json()


def test_no_value_reaches_a_log(client, capfd, caplog, recwarn):
    caplog.set_level("DEBUG")
    client.post("/step", json={"known": {"age": 987654}}), client.post("/step", json={"known": {"ward": "secret"}})
    logged = "".join([*capfd.readouterr(), caplog.text, *(str(one.message) for one in recwarn)])
    assert "987654" not in logged and "secret" not in logged


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ('{"known": {"agee": 3}}', ["known", "agee"]),
        ('{"known": {"age": "old"}}', ["known", "age"]),
        ('{"known": {"age": [1]}}', ["known", "age"]),
        ('{"known": {"age": Infinity}}', ["known", "age"]),
        ('{"known": {"age": 1' + "0" * 400 + "}}", ["known", "age"]),
        ('{"have": {"ward": "west"}}', ["have", "ward"]),
        ('{"have": {"ward": "\\ud800"}}', ["have", "ward"]),
        ('{"known": {"age": 3}, "have": {"age": 4}}', ["have"]),
        ('{"known": {"ward": "east"}, "have": {"ward": "north"}}', ["have"]),
        ('{"skip": ["x-ray"]}', ["skip"]),
        ('{"skip": "marker"}', ["skip"]),
        ('{"budget": -1}', ["budget"]),
        ('{"budget": NaN}', ["budget"]),
        ('{"budget": true}', ["budget"]),
        ('{"budgte": 1}', ["budgte"]),
        ("[]", []),
    ],
)
def test_a_mistake_is_a_422_that_names_the_field(client, body, field):
    response = client.post("/step", content=body, headers=JSON)
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["body", *field])


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"{", 422), (b"\xff\xfe\xfd", 422), (b"[" * 30_000, 422), (b" " * 70_000, 413), (iter([b" " * 40_000] * 2), 413)],
    ids=["cut short", "binary", "deep", "large", "large with no length"],
)
def test_a_body_that_cannot_be_read_is_refused(client, body, status):
    response = client.post("/step", content=body, headers=JSON)
    assert response.status_code == status and (status == 413 or messages.Mistakes.model_validate(response.json()))


@pytest.mark.parametrize("body", ['{"known": {"age": 20, "AGE": 80}}', '{"known": {"age": 20, "age": 80}}'])
def test_a_value_that_is_given_twice_is_refused(client, body):
    response = client.post("/step", content=body, headers=JSON)
    assert response.status_code == 422 and "twice" in response.json()["detail"][0]["msg"]


def test_only_known_names_reach_the_server(client, clinic_model):
    def status(client, host):
        return client.get("/model", headers={"Host": host}).status_code

    assert [status(client, host) for host in ("localhost:8000", "[::1]:80", "rebind.example")] == [200, 200, 400]
    assert status(TestClient(agents.create_app(clinic_model, hosts="ward.example")), "ward.example") == 200


TEXT = st.text(st.characters(), max_size=8) | st.sampled_from(
    ["age", "marker", "ward", "ecg", "1e999", "5%", "1:30", "\0"]
)
ANY = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | TEXT,
    lambda own: st.lists(own, max_size=2) | st.dictionaries(TEXT, own, max_size=2),
    max_leaves=4,
)


@given(
    st.dictionaries(st.sampled_from(["known", "have", "skip", "budget"]), st.dictionaries(TEXT, ANY, max_size=2) | ANY)
)
def test_no_body_gives_a_server_error(client, body):
    assert client.post("/step", content=json.dumps(body), headers=JSON).status_code in (200, 422)


def test_the_model_and_the_api_are_described():
    client = TestClient(agents.create_app(scripted_model(survey_task(), ["smoker"], budget=20)))
    model = messages.Model.model_validate(client.get("/model").json())
    tests = {test.name: test for test in model.tests}
    assert (tests["biopsy"].requires, tests["smoker"].opens, model.budget) == (
        ["age>=50", "ultrasound"],
        ["packs per day"],
        20,
    )
    assert [one.categories for one in model.features if one.name == "smoker"] == [["no", "yes"]]
    assert set(client.get("/openapi.json").json()["paths"]) == {"/", "/step", "/model", "/health"}
    assert client.get("/health").json() == {"status": "ok"}
    assert "default-src 'none'" in client.get("/").headers["content-security-policy"]


def test_the_fingerprint_covers_the_policy_and_the_prices_and_is_the_same_in_every_process(clinic_model, tmp_path):
    def fingerprint(model):
        return TestClient(agents.create_app(model)).get("/model").json()["fingerprint"]

    task, dearer = survey_task(), survey_task(SURVEY_PRICES.replace("ultrasound,60", "ultrasound,61"))
    pairs = (task, "smoker"), (task, "smoker"), (task, "ultrasound"), (dearer, "smoker")
    first, same, *others = (fingerprint(scripted_model(own, [test])) for own, test in pairs)
    assert first == same and len({first, *others}) == 3
    clinic_model.save(tmp_path)
    code = "import sys, agents.serving.manifest as m, agents; print(m.fingerprint(agents.load(sys.argv[1])))"
    assert run_python(code, tmp_path) == fingerprint(agents.load(tmp_path)) == fingerprint(clinic_model)


def test_steps_that_were_done_stand_at_what_they_cost_and_another_models_case_is_refused():
    client = TestClient(agents.create_app(scripted_model(survey_task(), ["smoker"])))
    done = [{"test": "ultrasound", "paid": 45}, {"test": "glucose"}]
    reply = client.post("/step", json={"known": {"ultrasound": "5,5", "glucose": None}, "done": done}).json()
    assert (reply["paid"], reply["spent"], reply["request"]["test"]) == ([45, 6], 51, "smoker")
    assert reply["values"]["ultrasound"] == "5.5"
    assert client.post("/step", json={"fingerprint": "other"}).status_code == 409


def test_a_doubt_is_raised_only_for_what_was_just_typed(client):
    assert client.post("/step", json={"known": {"age": 610}}).status_code == 200
    (found,) = client.post("/step", json={"known": {"age": 610}, "check": ["age"]}).json()["detail"]
    assert found == {"loc": ["body", "known", "age"], "type": "doubt", "msg": "Is 610 right? Usually from 20 to 89."}
