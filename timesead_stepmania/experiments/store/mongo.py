"""Mirror runs into MongoDB, live or afterwards. The files are the record, so an outage loses nothing."""

import hashlib
import logging
import mimetypes
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pymongo
from bson import ObjectId
from bson.errors import BSONError
from pymongo.errors import DuplicateKeyError, PyMongoError
from sacred.observers import MongoObserver
from sacred.observers.mongo import force_bson_encodeable

from ...errors import StepManiaError
from .address import MongoAddress
from .display import COLUMNS, shown_metrics, shown_scores
from .stored import StoredRun, whole_runs

_MOST_OUTPUT_CHARACTERS = 200_000
_CHUNK_BYTES = 255 * 1024
_PUSH_ERRORS = (PyMongoError, BSONError, UnicodeError, OSError, StepManiaError)
_TIMES = ("start_time", "stop_time", "heartbeat")

logger = logging.getLogger(__name__)


class Mirror(MongoObserver):
    """A `MongoObserver` that makes the database equal to a run's folder, however much it has missed."""

    def __init__(self, address: MongoAddress) -> None:
        self.address, database = address, address.database()
        self._has_columns = False
        # After the file observer, whose output it reads.
        super().__init__(client=database.client, db_name=database.name, priority=0)

    def close(self) -> None:
        self.runs.database.client.close()

    def _add_columns(self) -> None:
        for name, path in COLUMNS.items():
            column = {"name": name, "config_path": path}
            self.runs.database["omniboard.custom.columns"].replace_one({"_id": _fixed_id(name)}, column, upsert=True)
        # Omniboard tells its two kinds of column apart by name alone.
        self.runs.database["omniboard.metric.columns"].delete_many({"_id": {"$in": [*map(_fixed_id, COLUMNS)]}})
        self._has_columns = True

    def push(self, run: StoredRun) -> bool:
        """Can be repeated, and raced by other processes, without making duplicates. False if it was deleted there."""
        ever_synced = self.runs.database.synced_runs
        if ever_synced.find_one({"_id": run.id}) and not self.runs.find_one({"meta.run_id": run.id}, {"_id": 1}):
            return False
        if not self._has_columns:
            self._add_columns()
        entry, metrics = run.entry, shown_metrics(run)
        printed = run.folder / "cout.txt"
        output = printed.read_text("utf-8", "replace") if printed.exists() else ""
        parent = self.runs.find_one({"meta.run_id": run.meta["parent"]}, {"_id": 1}) if run.meta["parent"] else None
        metric_ids = {name: _fixed_id(f"{run.id}/{name}") for name in metrics}
        document = force_bson_encodeable(
            entry
            | {name: datetime.fromisoformat(entry[name]) for name in _TIMES if entry.get(name)}
            | {
                "format": self.VERSION,
                "status": run.status,
                "meta": run.meta | {"parent_id": parent and parent["_id"], "shown": shown_scores(run.json("info"))},
                "config": run.json("config"),
                "info": run.json("info") | {"metrics": [{"name": n, "id": str(i)} for n, i in metric_ids.items()]},
                "captured_out": output[-_MOST_OUTPUT_CHARACTERS:],
            }
        )
        number = self._number(run.id, document | {"status": "RUNNING", "artifacts": []})
        ever_synced.replace_one({"_id": run.id}, {}, upsert=True)
        for name, points in metrics.items():
            times = [datetime.fromisoformat(time) for time in points["timestamps"]]
            record = points | {"name": name, "run_id": number, "timestamps": times}
            self.metrics.replace_one({"_id": metric_ids[name]}, record, upsert=True)
        paths = (run.folder / Path(name).name for name in entry["artifacts"])
        stored = (path for path in paths if path.is_file())
        document["artifacts"] = [{"name": path.name, "file_id": self._upload(run.id, number, path)} for path in stored]
        sources = ((name, run.folder / "_sources" / Path(copy).name) for name, copy in entry["experiment"]["sources"])
        uploaded = [[name, self._upload(run.id, number, path)] for name, path in sources if path.is_file()]
        document["experiment"] = document["experiment"] | {"sources": uploaded}
        # A slow reader must not put a finished run back to running.
        unless_finished = {"stop_time": {"$exists": False}} if "stop_time" not in entry else {}
        self.runs.update_one({"_id": number, **unless_finished}, {"$set": document})
        return True

    def _number(self, run_id: str, document: dict[str, Any]) -> int:
        """Omniboard needs integer ids, so each database numbers the runs in the order that it meets them."""
        while not (known := self.runs.find_one({"meta.run_id": run_id}, {"_id": 1})):
            self.runs.create_index("meta.run_id", unique=True, sparse=True)
            self.runs.database.fs.chunks.create_index(["files_id", "n"], unique=True)
            last = self.runs.find_one({"_id": {"$type": "number"}}, {"_id": 1}, sort=[("_id", pymongo.DESCENDING)])
            try:
                self.runs.insert_one(document | {"_id": last["_id"] + 1 if last else 1})
            except DuplicateKeyError:
                continue
        return int(known["_id"])

    def _upload(self, run_id: str, number: int, path: Path) -> ObjectId:
        """GridFS documents under fixed ids. The driver's `put` stores a raced file twice, and a killed one by half."""
        name, file_id = f"artifact://{self.runs.name}/{number}/{path.name}", _fixed_id(f"{run_id}/files/{path.name}")
        if stored := self.fs.find_one({"filename": name, "metadata.run_id": run_id}):
            return ObjectId(stored._id)
        bucket = self.runs.database.fs
        with path.open("rb") as file:
            for place, data in enumerate(iter(lambda: file.read(_CHUNK_BYTES), b"")):
                with suppress(DuplicateKeyError):
                    bucket.chunks.insert_one({"files_id": file_id, "n": place, "data": data})
            sizes = {"length": file.tell(), "chunkSize": _CHUNK_BYTES, "uploadDate": datetime.now(UTC)}
        kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
        names = {"_id": file_id, "filename": name, "metadata": {"run_id": run_id}, "contentType": kind}
        with suppress(DuplicateKeyError):
            bucket.files.insert_one(names | sizes)
        return file_id


def _fixed_id(name: str) -> ObjectId:
    return ObjectId(hashlib.sha256(name.encode()).digest()[:12])


class LiveMirror(Mirror):
    """Pushes after each event from a thread of its own, so that a slow server never holds up the run's files."""

    def __init__(self, address: MongoAddress, folder: Path) -> None:
        super().__init__(address)
        self._folder = folder
        self._stderr = sys.stderr  # as it is now: training silences it
        self._due = threading.Event()
        self._ended = self._was_lost = False
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def started_event(self, *_: Any, **event: Any) -> str:
        self._push_now()
        self._thread.start()
        return str(event["_id"])

    def _wake(self, *_: Any, **__: Any) -> None:
        self._due.set()

    heartbeat_event = log_metrics = artifact_event = resource_event = _wake
    completed_event = interrupted_event = failed_event = _wake

    def _follow(self) -> None:
        while self._due.wait() and not self._ended:
            self._due.clear()
            self._push_now()

    def _push_now(self) -> bool:
        try:
            self.push(StoredRun.read(self._folder))
        except _PUSH_ERRORS:
            if not self._was_lost:
                print(f"Lost the connection to MongoDB at {self.address}. The run goes on in files.", file=self._stderr)
            self._was_lost = True
            return False
        return True

    def join(self) -> None:
        if not self._thread.is_alive():
            return
        self._ended = True
        self._due.set()
        self._thread.join()
        if not self._push_now():
            logger.warning("MongoDB lacks the end of this run. Once it is back, run `timesead-stepmania sync`.")
        elif self._was_lost:
            logger.warning("MongoDB is back, and holds the whole run.")
        self.close()


def sync(runs: list[StoredRun], address: MongoAddress) -> int:
    """How many of them it now holds. `runs` must have parents before their children, as `stored_runs` gives them."""
    runs, mirror = whole_runs(runs), Mirror(address)
    try:
        return sum(map(mirror.push, runs))
    except _PUSH_ERRORS as error:
        raise StepManiaError(
            f"MongoDB at {address} failed during the sync ({type(error).__name__}). "
            "Nothing is lost: run `timesead-stepmania sync` once it is back."
        ) from None
    finally:
        mirror.close()
