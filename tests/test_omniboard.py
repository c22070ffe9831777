import os
import re
import signal
import urllib.error
import urllib.request
from contextlib import contextmanager

import numpy as np
import psutil
import pymongo
import pytest
from sklearn.metrics import precision_recall_curve

import timesead_stepmania as sm

from .helpers import SERVICES, SMALL, find_mongod, free_port, has_ended, refusal, require, runs_of, start, succeed
from .test_tracking import PASSWORD, TRAINING


@contextmanager
def serving(*command):
    """Gives the process, its address and its login. Ctrl-C must stop all of it."""
    with start(*command) as process:
        try:
            printed = ""
            while "Ctrl-C" not in printed:
                printed += process.stdout.readline()
                assert process.poll() is None, printed
            url, user, password = re.search(r"Omniboard: (.*)\nUser: (.*)\nPassword: (.*)", printed).groups()
            process.printed, process.servers = printed, psutil.Process(process.pid).children()
            yield process, url, {"username": user, "password": password}
        finally:
            process.send_signal(signal.SIGINT)
            output = process.stdout.read()
    assert (process.returncode, "Stopped" in output) == (0, True)
    assert not any(server.is_running() for server in process.servers)


@pytest.mark.skipif(
    not os.environ.get("STEPMANIA_FIRST_INSTALL"), reason="it downloads 1 GB; .ci/run runs it before the other tests"
)
def test_the_first_install(browser):
    """It leaves the services where the other tests look for them."""
    is_first = not (SERVICES / "omniboard/.installed").exists()
    command = ["omniboard", "--services", SERVICES, "--port", free_port(), "--mongo-port", free_port()]
    with serving(*command) as (process, url, login):
        assert ("Installing Omniboard" in process.printed) == is_first
        assert browser.new_page(http_credentials=login).request.get(f"{url}/api/v1/Runs").ok
    assert "Installing" not in succeed("omniboard", "--services", SERVICES, "--install-only").err


def test_a_missing_prerequisite_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "nodejs.org" in refusal("omniboard", "--services", tmp_path)
    assert "STEPMANIA_MONGO_URL" in refusal("omniboard", "--outside")


@pytest.fixture
def omniboard(tmp_path):
    is_installed = find_mongod() and (SERVICES / "omniboard/.installed").exists()
    require(is_installed, "run `timesead-stepmania omniboard --install-only`")
    for name in ("mongodb", "omniboard"):
        (tmp_path / name).symlink_to(SERVICES / name)
    return ["omniboard", "--services", tmp_path, "--port", free_port(), "--mongo-port", free_port()]


def test_the_servers_end_with_a_killed_command(omniboard):
    with start(*omniboard) as process:
        assert process.stdout.readline().startswith("Omniboard:")
        assert has_ended(process)


def first_screen(browser, url, login):
    """The page, and the texts that lie wholly within 1280 px."""
    page = browser.new_page(http_credentials=login, viewport={"width": 1280, "height": 900})
    page.goto(url)
    in_sight = """[...document.querySelectorAll('.public_fixedDataTableCell_cellContent')]
        .filter(cell => cell.getBoundingClientRect().right <= 1280).map(cell => cell.innerText.trim())"""
    page.wait_for_function(f"{in_sight}.some(text => /^0\\.\\d+$/.test(text))")
    return page, page.evaluate(in_sight)


def test_omniboard_in_a_browser(demo, own_demo, runs, tmp_path, browser, omniboard):
    succeed("run", "with", f"songs={own_demo}", *SMALL)
    succeed("run", "with", f"songs={demo}", *TRAINING, "epochs=3")
    with serving(*omniboard) as (process, url, login):
        listening = [one for server in process.servers for one in server.net_connections() if one.status == "LISTEN"]
        assert [one.laddr.ip for one in listening] == ["127.0.0.1"] * 2
        assert login["password"] not in str([server.cmdline() for server in process.servers])
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(f"{url}/api/v1/Runs")
        with pytest.raises(pymongo.errors.OperationFailure, match="requires authentication"):
            pymongo.MongoClient("127.0.0.1", omniboard[-1]).sacred.runs.find_one()

        page, texts = first_screen(browser, url, login)
        page.screenshot(path=tmp_path / "table.png")
        first, second = (sm.load_run(run.folder) for run in runs_of(runs))
        assert {f"kmeans / curated / Songs/{demo.name}", f"{first.metrics['average_precision']:.3f}".rstrip("0")} < {
            *texts
        }
        assert not [text for text in texts if re.search(r"\.\d{4}", text)]

        for row in (0, 1):
            page.locator(f"[test-attr=cell-row_selection-{row}]").click()
        page.get_by_role("button", name="Compare").click()
        lines = page.wait_for_function("document.querySelector('.js-plotly-plot')?.data").json_value()
        page.screenshot(path=tmp_path / "compared.png")
        lines = {line["name"]: line for line in lines}
        assert lines["2-average_precision"]["y"] == [second.metrics["average_precision"]] * 2
        assert len(lines["2-val_loss_0"]["y"]) == 3
        precision, recall, _ = precision_recall_curve(np.concatenate(first.labels), np.concatenate(first.scores))
        curve = lines["1-precision_by_recall"]
        assert np.hypot(recall - curve["x"][50], precision - curve["y"][50]).min() < 1e-9

        page.goto(url)
        page.locator("[test-attr=cell-row_expander-0]").click()
        page.get_by_text("Artifacts").first.click()
        page.get_by_text("precision-recall.png").first.click()
        page.wait_for_function("[...document.images].some(image => image.naturalWidth == 550)")
        assert page.request.delete(f"{url}/api/v1/Runs/1").ok
        database = re.search("='(mongodb://.*)'", process.printed)[1]
        assert "holds 1 of the 2 runs" in succeed("sync", "-m", database).out
    assert (tmp_path / "data" / "WiredTiger").exists()


def test_an_outside_database_with_a_login(demo, mongod, browser, omniboard, monkeypatch):
    roles = [{"role": "readWrite", "db": "sacred"}]
    mongod.database.client.admin.command("createUser", "me", pwd=PASSWORD, roles=roles, writeConcern={"j": True})
    mongod.kill()
    mongod.start("--auth")
    url = f"mongodb://me:{PASSWORD}@127.0.0.1:{mongod.port}/?authSource=admin"
    monkeypatch.setenv("STEPMANIA_MONGO_URL", url.replace(PASSWORD, "wrong"))
    assert "refused the login" in refusal(*omniboard[:-2], "--outside")
    monkeypatch.setenv("STEPMANIA_MONGO_URL", url)
    run = sm.run("kmeans", demo, train_windows=100)
    with serving(*omniboard[:-2], "--outside") as (process, address, login):
        assert PASSWORD not in process.printed + str([server.cmdline() for server in process.servers])
        assert str(round(run.metrics["adjusted_f1"], 3)) in first_screen(browser, address, login)[1]
