"""Serve the stored runs in Omniboard, with it and its MongoDB on loopback only."""

import functools
import json
import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote_plus

from pymongo import MongoClient
from pymongo.errors import OperationFailure

from ...errors import StepManiaError
from .address import URL_VARIABLE, MongoAddress
from .mongo import sync
from .stored import pass_over, stored_runs

_START_SECONDS = 60
_SYNC_SECONDS = 5
# Its input ends when we do, however that happens.
_WATCHDOG = "import os, signal, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), signal.SIGTERM)"
_pass_over_once = functools.cache(pass_over)


def serve(folder: Path, mongod: Path, omniboard: Path, runs: Path, *, port: int, mongo_port: int) -> None:
    """Until Ctrl-C. Runs are synced as they appear and change; the data stays in `folder`."""
    login = _login(folder)
    user = f"{quote_plus(login['user'])}:{quote_plus(login['password'])}"
    address = MongoAddress(f"mongodb://{user}@127.0.0.1:{mongo_port}/sacred?authSource=admin")
    options = ["--bind_ip", "127.0.0.1", "--port", str(mongo_port), "--nounixsocket", "--auth"]
    database: list[str | Path] = [mongod, "--dbpath", folder / "data", *options]
    shown = (
        f"the runs from {runs}, and new ones as they come. "
        f"To log from another folder, set {URL_VARIABLE}='{address.url}'"
    )
    try:
        with _server("MongoDB", database, folder, "Waiting for connections", {}) as (mongo, _):
            _create_first_user(mongo_port, login)
            address.require_writable()
            synced = _sync_changed(runs, address, {})
            with _page(folder, omniboard, address, port, shown) as node:
                while mongo.poll() is None and node.poll() is None:
                    time.sleep(_SYNC_SECONDS)
                    synced = _sync_changed(runs, address, synced)
                raise StepManiaError(f"A server stopped by itself. Its log is in {folder}.")
    except KeyboardInterrupt:
        print(f"\nStopped. The database stays in {folder / 'data'}.")


def serve_outside(folder: Path, omniboard: Path, address: MongoAddress, *, port: int) -> None:
    """Until Ctrl-C, for a database that is run elsewhere. Others may share it, so nothing is copied there unasked."""
    shown = f"the runs in MongoDB at {address}. `timesead-stepmania sync` copies yours there."
    try:
        with _page(folder, omniboard, address, port, shown) as node:
            node.wait()
            raise StepManiaError(f"Omniboard stopped by itself. Its log is in {folder}.")
    except KeyboardInterrupt:
        print("\nStopped.")


@contextmanager
def _page(
    folder: Path, omniboard: Path, address: MongoAddress, port: int, shown: str
) -> Iterator[subprocess.Popen[bytes]]:
    login = _login(folder)
    command: list[str | Path] = ["node", "--require", Path(__file__).with_suffix(".cjs"), omniboard]
    environment = {"PORT": str(port), "MONGO_URI": address.with_database(), "OMNIBOARD_LOGIN": ":".join(login.values())}
    with _server("Omniboard", command, folder, r"listening on port (\d+)", environment) as (node, listening):
        print(
            f"Omniboard: http://127.0.0.1:{listening[1]}/sacred\nUser: {login['user']}\nPassword: {login['password']}\n"
            f"It shows {shown}\nCtrl-C stops it.",
            flush=True,
        )
        yield node


def _sync_changed(folder: Path, address: MongoAddress, synced: dict[str, object]) -> dict[str, object]:
    runs = stored_runs(folder, lambda error: _pass_over_once(str(error)))
    if changed := [run for run in runs if synced.get(run.id) != (run.entry, run.status)]:
        sync(changed, address)
    return {run.id: (run.entry, run.status) for run in runs}


def _create_first_user(port: int, login: dict[str, str]) -> None:
    """MongoDB allows this without a login only while it has no user."""
    client: MongoClient = MongoClient("127.0.0.1", port)
    with client, suppress(OperationFailure):
        client.admin.command("createUser", login["user"], pwd=login["password"], roles=["root"])


def _login(folder: Path) -> dict[str, str]:
    path = folder / "data" / "login.json"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        login = {"user": "stepmania", "password": secrets.token_hex(12), "secret": secrets.token_hex(16)}
        path.touch(mode=0o600)
        path.write_text(json.dumps(login))
    return dict(json.loads(path.read_text()))


@contextmanager
def _server(
    name: str, command: list[str | Path], folder: Path, ready: str, environment: dict[str, str]
) -> Iterator[tuple[subprocess.Popen[bytes], re.Match[str]]]:
    """Readiness is read from the server's own log, so that another program on the port is never taken for it."""
    log = folder / f"{name.lower()}.log"
    with log.open("wb") as output:
        log.chmod(0o600)  # Omniboard's errors can quote the URL
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=os.environ | environment
        )
    watch = [sys.executable, "-c", _WATCHDOG, str(process.pid)]
    watchdog = subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not (match := re.search(ready, log.read_text(errors="replace"))):
            if process.poll() is not None or time.monotonic() > deadline:
                raise StepManiaError(
                    f"{name} did not start; see {log}. If it is running already or its port is taken, stop that "
                    "program, or choose --port and --mongo-port."
                )
            time.sleep(0.1)
        yield process, match
    finally:
        process.terminate()
        watchdog.kill()
        watchdog.communicate()
        process.wait()
