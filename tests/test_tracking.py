import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gridfs
import pymongo
import pytest

from timesead_stepmania.experiments.store.address import MongoAddress
from timesead_stepmania.experiments.store.mongo import sync
from timesead_stepmania.experiments.store.stored import stored_runs

from .helpers import (
    SMALL,
    free_port,
    refusal,
    runs_of,
    start,
    succeed,
    wait_for,
)

PASSWORD = "hunter2secret"
TRAINING = ["method=lstm_max_ae", "model_params.hidden_dimensions=[4]", "pipeline.window.args.window_size=5", *SMALL]


def assert_mirrored(database, folder):
    runs = stored_runs(folder)
    assert database.runs.count_documents({"meta.run_id": {"$in": [run.id for run in runs]}}) == len(runs)
    for run in runs:
        document = database.runs.find_one({"meta.run_id": run.id})
        assert (document["status"], document.get("result")) == (run.status, run.entry.get("result"))
        assert len(str(document)) < 20_000
        points = {metric["name"]: metric["values"] for metric in database.metrics.find({"run_id": document["_id"]})}
        for name, metric in run.json("metrics").items():
            assert points[name] == metric["values"] * (2 if len(metric["values"]) == 1 else 1)
        files = {one["name"]: gridfs.GridFS(database).get(one["file_id"]).read() for one in document["artifacts"]}
        stored = [name for name in run.entry["artifacts"] if (run.folder / name).exists()]
        assert files == {name: (run.folder / name).read_bytes() for name in stored}


def test_a_benchmark_is_logged_with_its_children(demo, runs, mongod, monkeypatch):
    monkeypatch.setenv("STEPMANIA_MONGO_URL", mongod.url)
    # So high a learning rate that the best epoch is not the last, and early stopping has to load it.
    rate = "method_params.lstm_max_ae.training.optimizer.args.lr=0.5"
    succeed(
        "benchmark", "with", f"songs={demo}", "labels=paper", "methods=kmeans,lstm_max_ae", *SMALL, "epochs=5", rate
    )
    assert_mirrored(mongod.database, runs)
    parent, *children = mongod.database.runs.find().sort("_id")
    assert [child["meta"]["parent_id"] for child in children] == [parent["_id"]] * 2
    assert {child["experiment"]["name"] for child in children} == {
        f"{method} / paper / {demo.parent.name}/{demo.name}" for method in ("kmeans", "lstm_max_ae")
    }


def test_sync_can_be_repeated_raced_and_shared(demo, runs, mongod, tmp_path):
    succeed("run", "with", f"songs={demo}", *TRAINING)
    refusal("run", "with", f"songs={tmp_path}")
    succeed("run", "with", f"songs={demo}", *SMALL, "-F", tmp_path / "other", "-m", f"127.0.0.1:{mongod.port}:lab")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sync(stored_runs(runs), MongoAddress(mongod.url)), range(4)))
    assert mongod.database.fs.files.count_documents({}) == sum(
        len(run["artifacts"]) for run in mongod.database.runs.find()
    )
    sizes = [mongod.database[name].count_documents({}) for name in ("runs", "metrics", "fs.files")]
    succeed("sync", "-m", mongod.url)
    assert [mongod.database[name].count_documents({}) for name in ("runs", "metrics", "fs.files")] == sizes
    assert [run["status"] for run in mongod.database.runs.find().sort("_id")] == ["COMPLETED", "COMPLETED", "FAILED"]
    for folder in (runs, tmp_path / "other"):
        assert_mirrored(mongod.database, folder)


@pytest.mark.parametrize("comes_back", [False, True])
def test_an_outage_costs_nothing(demo, runs, mongod, comes_back):
    settings = [f"songs={demo}", *TRAINING, "epochs=250", "training.epochs=250"]
    patient = {"class": "timesead.optim.trainer.EarlyStoppingHook", "args": {"patience": 999}}
    hooks = f"training.trainer_hooks={[('post_validation', patient)]}"
    with start("run", "with", *settings, hooks, "-m", mongod.url, "--beat-interval", "0.1") as process:
        wait_for(lambda: mongod.database.metrics.find_one())
        assert mongod.database.runs.find_one()["status"] == "RUNNING"
        mongod.kill()
        output = ""
        while "Lost the connection" not in output:
            output += process.stdout.readline()
            assert process.poll() is None, output
        if comes_back:
            process.send_signal(signal.SIGSTOP)
            mongod.start()
            process.send_signal(signal.SIGCONT)
        output += process.stdout.read()
    assert process.returncode == 0
    assert "Traceback" not in output
    assert ("holds the whole run" if comes_back else "timesead-stepmania sync") in output
    if not comes_back:
        mongod.start()
        succeed("sync", "-m", mongod.url)
    assert len(runs_of(runs)[0].json("metrics")["val_loss_0"]["values"]) == 250
    assert_mirrored(mongod.database, runs)


def test_an_unreachable_server_is_reported_before_anything_starts(demo, runs):
    url = f"mongodb://me:{PASSWORD}@127.0.0.1:{free_port()}/lab"
    message = refusal("run", "with", f"songs={demo}", "-m", url)
    assert "cannot be reached" in message
    assert PASSWORD not in message
    assert list(runs.iterdir()) == []


@pytest.mark.parametrize("way", ["environment", "-m", "--mongo_db="])
def test_no_password_is_stored_or_shown(demo, runs, mongod, monkeypatch, way):
    mongod.database.command("createUser", "me", pwd=PASSWORD, roles=["readWrite"])
    url = mongod.url.replace("://", f"://me:{PASSWORD}@")
    monkeypatch.setenv("STEPMANIA_MONGO_URL", url if way == "environment" else "")
    options = {"environment": [], "-m": ["-m", url], "--mongo_db=": [f"--mongo_db={url}"]}[way]
    result = succeed("run", "with", f"songs={demo}", *SMALL, *options)
    assert PASSWORD not in result.out + result.err + str(list(mongod.database.runs.find()))
    assert not any(PASSWORD.encode() in path.read_bytes() for path in runs.rglob("*.*"))
    assert_mirrored(mongod.database, runs)
    assert "refused the login" in refusal("sync", "-m", url.replace(PASSWORD, "wrong"))


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", f"mongodb://me:a@{PASSWORD}@127.0.0.1:1/lab"],
        ["-m", f"me:{PASSWORD}@127.0.0.1:1"],
        ["--mongo-url", f"mongodb://me:{PASSWORD}@127.0.0.1:1"],
        [f"mongo_url=mongodb://me:{PASSWORD}@127.0.0.1:1"],
        [f"mongodb://me:{PASSWORD}@127.0.0.1:1"],
    ],
)
def test_a_url_given_wrongly_is_not_echoed(demo, arguments):
    assert PASSWORD not in refusal("run", "with", f"songs={demo}", *arguments)


@pytest.mark.parametrize("command", ["scan", "report", "sync", "detect", "inspect"])
def test_a_url_where_a_path_belongs_is_not_echoed(command):
    assert refusal(command, f"mongodb://me:{PASSWORD}@127.0.0.1:1/lab").startswith("error: A MongoDB URL belongs")


@pytest.mark.parametrize("rest", ["127.0.0.1:1/lab?tlsCertificateKeyFilePassword=a@secret", "me:secret@h/?appName=a@b"])
def test_an_at_sign_in_the_options_shows_nothing(rest):
    assert str(MongoAddress(f"mongodb://{rest}")) == "the given address"


def test_the_cause_of_a_refused_connection_is_named(demo, runs, mongod, tmp_path):
    admin = mongod.database.client.admin
    admin.command("createUser", "root", pwd=PASSWORD, roles=["root"])
    admin.command("createUser", "reader", pwd=PASSWORD, roles=["readAnyDatabase"], writeConcern={"j": True})
    mongod.kill()
    mongod.start("--auth")
    root, reader = (mongod.url.replace("://", f"://{user}:{PASSWORD}@") for user in ("root", "reader"))
    (tmp_path / "junk.pem").write_text("no certificate")
    for url, cause in {
        root: "authSource=admin",
        mongod.url: "role readWrite",
        f"{reader}?authSource=admin": "role readWrite",
        f"{root}?tlsCAFile={tmp_path}/none.pem": "none.pem, which the MongoDB URL names",
        f"{root}?tlsCAFile={tmp_path}/junk.pem": "junk.pem, which the MongoDB URL names",
        f"{root}?tls=true&serverSelectionTimeoutMS=900": "TLS handshake",
    }.items():
        message = refusal("run", "with", f"songs={demo}", "-m", url)
        assert (cause in message, PASSWORD in message) == (True, False), message
    succeed("run", "with", f"songs={demo}", *SMALL, "-m", f"{root}?authSource=admin")
    assert_mirrored(pymongo.MongoClient(f"{root}?authSource=admin").lab, runs)


def test_timeouts_in_the_url_are_kept():
    options = MongoAddress("mongodb://127.0.0.1:1/?serverselectiontimeoutms=9000").database().client.options
    assert (options.server_selection_timeout, options.pool_options.connect_timeout) == (9, 2)


def test_a_users_sources_are_mirrored(demo, mongod):
    succeed("run", "with", f"songs={demo}", "method=tests.detectors.Scripted", "-m", mongod.url)
    sources = dict(mongod.database.runs.find_one()["experiment"]["sources"])
    stored = gridfs.GridFS(mongod.database).get(sources["tests/detectors.py"]).read()
    assert stored == Path("tests/detectors.py").read_bytes()
