"""The real SDK against a loopback service. Faults that all clouds share are tested with the other vendors."""

import json
from pathlib import Path

import pytest
from clouds import braket as cloud
from clouds.base import Book

import qcore
from qcore.testing import backend_checks, cloud_checks

STATE = qcore.Circuit((2, 2)).add("ry", 0, angle=1.0).add("s", 0).add("cx", 0, 1).add("rx", 1, angle=0.7)


@pytest.fixture
def book(monkeypatch):
    book = Book()
    book.wait = 0
    with cloud.serve(book) as address:
        cloud.aim(address, monkeypatch)
        yield book


def job(device="sets", circuit=STATE, keys=(), **options):
    table = {"backends": {"braket": cloud.OPTIONS | options}, "state": {"circuit": circuit}}
    return {"backend": f"braket:{cloud.DEVICES}{device}", "shots": 400, "intervals": False, **table, **dict(keys)}


def run(*arguments, **options):
    return qcore.run(job(*arguments, **options), out="run", confirm=True)[0]


def sources(book):
    actions = (json.loads(call["action"]) for call in book.submitted.values())
    return [program["source"] for action in actions for program in action.get("programs", [action])]


def test_the_cloud_conforms(book):
    backend = qcore.open_plugin("backend", cloud.BACKEND, **cloud.OPTIONS)
    for check in [*backend_checks(backend.capabilities), *cloud_checks()]:
        check(backend)
    assert book.jobs


def test_unpinned_qubits_are_left_to_the_service_with_a_warning(book):
    estimate = run()
    assert estimate.quantities["fidelity"].value > 0.95
    assert estimate.source == "hardware"
    assert any("chose the physical qubits" in warning for warning in estimate.warnings)
    assert [each.rows for each in book.jobs.values()] == [4, 4, 1]
    assert not any("$" in source for source in sources(book))


def test_results_go_to_the_default_bucket(book):
    assert run(s3_folder=None).status == "ok"
    assert book.submitted["task0"]["outputS3Bucket"] == "amazon-braket-eu-north-1-000000000000"


def test_mitigation_is_refused_without_pinned_qubits(book):
    with pytest.raises(qcore.InputError, match="mitigate"):
        run(keys={"mitigate": True})
    assert not book.jobs


@pytest.mark.parametrize("device", ["sets", "single", "iswap", "xx"])
def test_pinned_qubits_run_verbatim_with_their_calibration(book, device):
    estimate = run(device, keys={"mitigate": True}, qubits=[3, 2])
    assert estimate.quantities["fidelity"].value > 0.95
    assert not estimate.warnings
    assert all("verbatim" in source and "$3" in source and "$1" not in source for source in sources(book))
    assert len(book.jobs) == (11 if device == "single" else 4)


def test_unmeasured_qubits_are_traced_out(book):
    state = {"circuit": qcore.Circuit((2,) * 4).add("x", 1).add("cx", 1, 3).add("x", 1), "sites": [3, 0]}
    assert run(keys={"state": state}).quantities["fidelity"].value > 0.98


@pytest.mark.parametrize(("fate", "again"), [("partial", 1), ("interrupted", 2), ("failed", 4), ("cancelled", 4)])
def test_only_the_missing_rows_of_a_program_set_are_bought_again(book, fate, again):
    book.fates[0] = fate
    assert run(max_pending=3).status == "failed"
    assert [each.rows for each in book.jobs.values()] == [4, 4, 1]
    estimate = run(max_pending=3)
    assert [each.rows for each in book.jobs.values()] == [4, 4, 1, again]
    assert estimate.quantities["fidelity"].value > 0.95
    [record] = qcore.read_run("run").records()
    assert record.counts.totals.tolist() == [400] * 9


def test_a_failure_gives_the_reason(book):
    book.fates[0] = "failed"
    assert "The fridge is warm." in run().warnings[0]


@pytest.mark.parametrize("status", [403, 404])
def test_results_that_cannot_be_read_are_not_bought_again(book, status):
    book.on("result", status, after=2)
    assert run(max_pending=3).status == "failed"
    assert run(max_pending=3).status == "ok"
    assert len(book.jobs) == 3


def test_a_repeated_submission_makes_no_second_task(book):
    backend = qcore.open_plugin("backend", cloud.BACKEND, **cloud.OPTIONS)
    request = qcore.Request(STATE, (0, 1), 10)
    request = request.compiled(backend.compile(request))
    assert backend.submit(request, "a" * 32) == backend.submit(request, "a" * 32)
    assert len(book.jobs) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (job(qubits=[1, 3]), "does not route"),
        (job("single", keys={"shots": 50}), "at least 100 shots"),
        (job("strange", qubits=[1, 2]), r"native gates \(gpi, gpi2, ms\)"),
        (job("absent"), "not found"),
        (job(keys={"shots": "exact"}), "no exact probabilities"),
        (job(keys={"backend": "braket:granet"}), "Did you mean 'garnet'"),
        (job(s3_folder="bucket"), "s3_folder"),
    ],
)
def test_a_dry_run_refuses_what_cannot_work(book, arguments, message):
    with pytest.raises(qcore.InputError, match=message):
        qcore.quote(arguments)
    assert not book.jobs


def test_nothing_is_bought_without_consent(book):
    with pytest.raises(qcore.InputError, match="3,600 shots"):
        qcore.run(job(), out="run")
    assert not book.calls["submit"]


def test_the_run_holds_no_credentials(book, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "open-sesame")
    assert run().status == "ok"
    assert not any(b"open-sesame" in path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
