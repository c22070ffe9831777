"""A MongoDB server's address, and why it cannot be used, without ever showing its password."""

import re
import warnings
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import pymongo
from pymongo.database import Database
from pymongo.errors import OperationFailure, PyMongoError
from sacred.observers.mongo import parse_mongo_db_arg

from ...errors import StepManiaError

URL_VARIABLE = "STEPMANIA_MONGO_URL"

_DATABASE = "sacred"
_TIMEOUTS_MS = {"serverSelectionTimeoutMS": 2000, "connectTimeoutMS": 2000, "socketTimeoutMS": 20_000}
_PLAIN_URL = re.compile(r"[\w+]+://(?:[^/?@]*@)?([^/?@]+)(?:[/?][^@]*)?")
_UNAUTHORIZED, _AUTHENTICATION_FAILED = 13, 18


@dataclass(frozen=True)
class MongoAddress:
    """Shows as its hosts alone. Errors from pymongo can quote the URL, so their text is never passed on."""

    url: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        """A MongoDB URL, or the `[host:port:]database` of sacred's -m."""
        text = text.strip()
        if "://" in text:
            return cls(text)
        try:
            parts = parse_mongo_db_arg(text)
        except AttributeError:
            parts = {}
        if not parts or "@" in text or parts.keys() - {"url", "db_name"}:
            raise StepManiaError("The MongoDB address must be mongodb://... or [host:port:]database.")
        return cls(f"mongodb://{parts.get('url', 'localhost:27017')}/{parts.get('db_name', '')}")

    def __str__(self) -> str:
        # With an @ anywhere else, what looks like the hosts may be part of a password.
        plain = _PLAIN_URL.fullmatch(self.url)
        return plain[1] if plain else "the given address"

    def database(self) -> Database:
        stated = {name.lower(): value for name, value in parse_qsl(self.url.partition("?")[2].replace(";", "&"))}
        timeouts: dict[str, Any] = {name: ms for name, ms in _TIMEOUTS_MS.items() if name.lower() not in stated}
        try:
            with warnings.catch_warnings(action="ignore"):
                client: pymongo.MongoClient = pymongo.MongoClient(self.url, **timeouts)
            return client.get_default_database(_DATABASE)
        except OSError as error:
            files = " or ".join(path for name, path in stated.items() if name.endswith("file"))
            raise StepManiaError(f"Cannot use {files}, which the MongoDB URL names: {error.strerror}") from None
        except (PyMongoError, ValueError):
            raise StepManiaError(
                "The MongoDB URL is not valid. Its form is mongodb://user:password@host:port/database, with "
                "any of : / ? # [ ] @ % in the user or password percent-encoded."
            ) from None

    def with_database(self) -> str:
        """For other programs, whose default database is not ours."""
        parts = urlsplit(self.url)
        return self.url if parts.path.strip("/") else parts._replace(path=f"/{_DATABASE}").geturl()

    def require_writable(self) -> None:
        database = self.database()
        try:
            with database.client:
                database.runs.find_one({}, {"_id": 1})
                database.runs.update_one({"_id": {"$in": []}}, {"$set": {"status": ""}})  # matches nothing
        except PyMongoError as error:
            raise StepManiaError(
                f"MongoDB at {self} {_problem(error)}. To go on without it, leave out -m and {URL_VARIABLE}, and "
                "use `timesead-stepmania sync` later."
            ) from None


def _problem(error: PyMongoError) -> str:
    if not isinstance(error, OperationFailure):
        if "SSL handshake failed" in str(error):
            return "failed the TLS handshake. Check that it speaks TLS, and that tlsCAFile signed its certificate"
        return "cannot be reached. Check the server and the address"
    return {
        _AUTHENTICATION_FAILED: "refused the login. Check the user and password; for a user who was created in "
        "another database, add ?authSource=admin or the like to the URL",
        _UNAUTHORIZED: "does not let you write. Log in as a user with the role readWrite on that database",
    }.get(error.code or 0, f"refused with the error code {error.code}")
