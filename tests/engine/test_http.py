"""What a service's refusals and limits lead to. The pauses are noted, and not waited for."""

from contextlib import closing
from email.utils import formatdate
from time import time

import pytest

from ragsnap.base.errors import BlockedError
from ragsnap.engine.net.http import Complaint, JsonService, RefusedError
from ragsnap.suite.settings.declarations import RemoteSettings


class Pauses(list):
    wait = list.append

    def __bool__(self):
        return True

    def set(self):
        pass


def call(service, pauses=None, retries=3, **options):
    with closing(JsonService(RemoteSettings(retries=retries), "url", service.url, {}, "KEY", **options)) as client:
        client._abandoned = Pauses() if pauses is None else pauses
        return client.call("POST", {})


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": 6001}, 6.001),
        ({"x-ms-retry-after-ms": 2500}, 2.5),
        ({"Retry-After": 7, "Retry-After-Ms": 6500}, 6.5),
        ({"Retry-After": "1.5", "retry-after-ms": "soon"}, 1.5),
        ({"Retry-After": "nan"}, 0.5),
    ],
)
def test_the_pause_that_is_asked_for(serve, headers, seconds):
    pauses = Pauses()
    assert call(serve(lambda request: {"a": 1} if len(pauses) else (429, b"", headers)), pauses) == {"a": 1}
    assert pauses == [seconds]


def test_a_pause_may_be_a_date(serve):
    with pytest.raises(BlockedError, match=r"pause of 3[56]\d\d s"):
        call(serve(lambda request: (503, b"", {"Retry-After": formatdate(time() + 3600, usegmt=True)})))


def test_a_models_rate_limit_is_given_its_minute(serve):
    pauses = Pauses()
    service = serve(lambda request: {} if sum(pauses) >= 60 else (429, {"message": "10 calls / minute"}))
    assert call(service, pauses, limited_by_minute=True) == {}


@pytest.mark.parametrize(
    ("status", "options", "attempts"),
    [
        (429, {"limited_by_minute": True}, 12),
        (429, {"limited_by_minute": True, "retries": 0}, 1),
        (503, {"limited_by_minute": True}, 4),
        (429, {}, 4),
    ],
)
def test_the_attempts_end(serve, status, options, attempts):
    service = serve(lambda request: (status, b"no"))
    with pytest.raises(BlockedError):
        call(service, **options)
    assert len(service.requests) == attempts


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        ({"error": {"message": "No.", "param": "n", "code": "unsupported", "type": "t"}}, ("unsupported", "n", "No.")),
        ({"object": "error", "message": "No.", "type": "BadRequest", "code": 400}, ("BadRequest", "", "No.")),
        ({"detail": "No."}, ("", "", '{"detail": "No."}')),
        (b"<p>No.</p>", ("", "", "<p>No.</p>")),
    ],
)
def test_a_refusal_has_the_services_own_words_as_values(serve, body, parts):
    with pytest.raises(RefusedError) as refusal:
        call(serve(lambda request: (400, body)))
    assert refusal.value.complaint == Complaint(400, *parts)
