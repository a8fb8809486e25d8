"""Reading an MLflow server through its REST API, since importing MLflow's client takes longer than a prediction.

Only the usual settings and the usual answers are handled here. All else goes to the client, with its retries.
"""

import base64
import configparser
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

import requests

from stoker_registry.store.settings import import_mlflow

_HONOURED = {"TRACKING_URI", "REGISTRY_URI", "HTTP_REQUEST_TIMEOUT"} | {
    f"TRACKING_{name}"
    for name in ("USERNAME", "PASSWORD", "TOKEN", "INSECURE_TLS", "SERVER_CERT_PATH", "CLIENT_CERT_PATH")
}
_WITHOUT_EFFECT = {
    "DISABLE_TELEMETRY",
    "ENABLE_ARTIFACTS_PROGRESS_BAR",
    "EXPERIMENT_ID",
    "EXPERIMENT_NAME",
    "HTTP_REQUEST_MAX_RETRIES",
    "SUPPRESS_PRINTING_URL_TO_STDOUT",
}
_PLUGINS = {"mlflow.request_header_provider", "mlflow.model_registry_store", "mlflow.artifact_repository"}
_PROMPT_TAG = "mlflow.prompt.is_prompt"  # MLflow keeps prompts among its models, and its client hides them.
_SERVED_FILES = "mlflow-artifacts:/"


def is_enough() -> bool:
    """Whether nothing is set that only the client understands. Once it is imported, a program may have set more."""
    settings = {name.removeprefix("MLFLOW_") for name in os.environ if name.startswith("MLFLOW_")}
    return "mlflow" not in sys.modules and settings <= _HONOURED | _WITHOUT_EFFECT and not _has_plugins()


@cache
def _has_plugins() -> bool:
    return bool(entry_points().groups & _PLUGINS)


class RestClient:
    """Stands in for `MlflowClient`, which it makes only for a call that it lacks or cannot answer."""

    def __init__(self, address: str) -> None:
        self._address = address

    def __getattr__(self, name: str) -> Any:
        return partial(self._call, name) if name in _READERS else getattr(self._client, name)

    @cached_property
    def _client(self) -> Any:
        return import_mlflow().MlflowClient(self._address, self._address)

    def download(self, source: str, file: str) -> bytes | None:
        """A file under the address `source`. None unless this server keeps it and sends it."""
        folder = source.removeprefix(_SERVED_FILES)
        if folder != source and not folder.startswith("/"):  # With two slashes, it names another host.
            with suppress(Exception):
                if (reply := self._get(f"mlflow-artifacts/artifacts/{folder}/{quote(file)}")).status_code == 200:
                    return reply.content
        return None

    def _call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            return _READERS[name](self._ask, *arguments, **keywords)
        except _Missing:
            raise
        except Exception:
            pass
        return getattr(self._client, name)(*arguments, **keywords)

    def _ask(self, path: str, **query: Any) -> Any:
        reply = self._get(f"mlflow/{path}", query)
        if reply.status_code == 404 and reply.json()["error_code"] == _Missing.error_code:
            raise _Missing
        reply.raise_for_status()
        return reply.json()

    def _get(self, path: str, query: Any = None) -> requests.Response:
        return requests.get(f"{self._address.rstrip('/')}/api/2.0/{path}", query, **_request_options())


class _Missing(Exception):
    error_code = "RESOURCE_DOES_NOT_EXIST"


def _request_options() -> dict[str, Any]:
    """As MLflow's client gives them to `requests`. A value that the client would refuse raises an error."""
    saved = configparser.ConfigParser()
    saved.read(Path("~/.mlflow/credentials").expanduser())
    user, password = (
        os.environ.get(name) or saved.get("mlflow", name, fallback=None)
        for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD")
    )
    headers = {}
    if user and password:
        headers["Authorization"] = f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"
    elif token := os.environ.get("MLFLOW_TRACKING_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    insecure = os.environ.get("MLFLOW_TRACKING_INSECURE_TLS", "false").lower()
    verify = {"false": True, "0": True, "true": False, "1": False}[insecure]
    authority = os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH")
    if authority is not None and not verify:
        raise ValueError("Two settings contradict each other.")
    return {
        "headers": headers,
        "verify": verify if authority is None else authority,
        "cert": os.environ.get("MLFLOW_TRACKING_CLIENT_CERT_PATH"),
        "timeout": int(os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"]),  # `server_settings` has set it.
    }


class _Page(list[Any]):
    token: str | None


def _page(answer: Any, key: str, entity: Callable[[Any], Any]) -> _Page:
    if answer.keys() - {key, "next_page_token"}:
        raise ValueError("Another program has answered.")
    page = _Page(map(entity, answer.get(key, ())))
    page.token = answer.get("next_page_token")
    return page


def _entity(fields: Any, **others: Any) -> SimpleNamespace:
    """With the attributes that the client gives. The server leaves out whatever is empty."""
    tags = {tag["key"]: tag.get("value", "") for tag in fields.get("tags", ())}
    if tags.get(_PROMPT_TAG, "").lower() == "true":
        raise ValueError("It is a prompt.")
    return SimpleNamespace(**{"description": None, "run_id": None, "run_link": ""} | fields | others | {"tags": tags})


def _model(fields: Any) -> SimpleNamespace:
    aliases = {each["alias"]: each["version"] for each in fields.get("aliases", ())}
    return _entity(fields, aliases=aliases, latest_versions=list(map(_entity, fields.get("latest_versions", ()))))


def _get_model(ask: Callable[..., Any], name: str) -> Any:
    return _model(ask("registered-models/get", name=name)["registered_model"])


def _get_version(ask: Callable[..., Any], name: str, version: str) -> Any:
    return _entity(ask("model-versions/get", name=name, version=version)["model_version"])


def _search_models(ask: Callable[..., Any], page_token: str | None = None) -> _Page:
    answer = ask("registered-models/search", filter=f"tag.`{_PROMPT_TAG}` != 'true'", page_token=page_token)
    return _page(answer, "registered_models", _model)


def _search_versions(ask: Callable[..., Any], query: str | None = None, page_token: str | None = None) -> _Page:
    return _page(ask("model-versions/search", filter=query, page_token=page_token), "model_versions", _entity)


_READERS: dict[str, Callable[..., Any]] = {
    "get_registered_model": _get_model,
    "get_model_version": _get_version,
    "search_registered_models": _search_models,
    "search_model_versions": _search_versions,
}
