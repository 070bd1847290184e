import io
import json
import logging
import os
import socket
import stat
import sys

import pytest

from headrace.console import callers, tokens
from headrace.console.server import serving_run
from headrace.dataflows import Job
from headrace.dataflows.tracker import Tracker
from tests.console.served import TOKEN, Caller

JOB = "/api/jobs/notes"
ACTIONS = {"pause": {}, "resume": {}, "redrive": {"all": True}, "try": {"text": "{}"}}


def test_every_action_needs_the_token_in_its_header(console):
    for action, body in ACTIONS.items():
        path = f"{JOB}/{action}"
        for wrong in (None, "wrong", TOKEN[:-1], "é"):
            assert console.send(path, body, wrong).status == 401
        assert console.send(f"{path}?token={TOKEN}", body, Cookie=f"token={TOKEN}").status == 401
        assert console.send(path, token=TOKEN).status == 405
    assert console.api("/notes/causes")["new"] == 5


def test_on_loopback_payloads_are_open_but_not_through_a_proxy(console):
    assert "confidential" in console.send(f"{JOB}/letters/0:1").text
    assert console.send(f"{JOB}/letters/0:1", X_Forwarded_For="192.0.2.1").status == 401


def test_another_user_of_the_machine_needs_the_token_for_payloads(console, monkeypatch):
    monkeypatch.setattr(callers, "user_of", lambda *_: os.geteuid() + 1)
    assert console.send(JOB).status == 200
    assert console.send(f"{JOB}/letters/0:1").status == 401
    assert "confidential" in console.send(f"{JOB}/letters/0:1", token=TOKEN).text


def test_the_user_of_a_connection_is_known_while_it_is_open():
    user = os.geteuid() or 65534
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        os.fchown(client.fileno(), user, -1)
        client.connect(server.getsockname())
        ends = client.getsockname(), server.getsockname()
        assert callers.user_of(*ends) == user
        client.close()
        assert callers.user_of(*ends) is None


def test_off_loopback_payloads_and_messages_need_the_token(serve, finished, tmp_path):
    (bad := tmp_path / "bad.yaml").write_text("name: x\nconfidential: 1")
    console = serve(finished.file, bad, address="0.0.0.0:0")
    console.titled("notes", "Finished"), console.titled("bad", "Bad job file")
    console.causes("notes")
    for path in ("", "/bad", "/notes/causes", "/notes/letters/0:1"):
        assert "confidential" in console.send(f"/api/jobs{path}", token=TOKEN).text
        assert "confidential" not in console.send(f"/api/jobs{path}").text
    assert console.send(f"{JOB}/letters/0:1").status == 401
    cause = json.loads(console.send(f"{JOB}/causes").text)["causes"][0]
    assert (cause["type"], cause["count"], cause["message"]) == ("ValueError", 3, None)

    # By a name, which could be anyone's, there is the page and nothing more.
    assert console.send("/", Host="jobs.example").status == 200
    assert console.send(JOB, Host="jobs.example").status == 401
    assert console.send(JOB, Host="jobs.example", token=TOKEN).status == 200


def test_other_sites_and_rebound_names_are_refused(console):
    here = f"127.0.0.1:{console.port}"
    refused = [
        *(
            {"Host": name}
            for name in ("site.example", "localhost.site.example", "127.0.0.1.example")
        ),
        *({"Origin": site} for site in ("http://site.example", "null", "http://127.0.0.1:1")),
        *({"Sec-Fetch-Site": site} for site in ("cross-site", "same-site")),
    ]
    for headers in refused:
        assert console.send(JOB, **headers).status == 403
        assert console.send(f"{JOB}/redrive", {"all": True}, TOKEN, **headers).status == 403
    for headers in ({"Host": "localhost:1"}, {"Host": "[::1]:1"}, {"Origin": f"http://{here}"}):
        assert console.send(JOB, **headers).status == 200
    assert console.send("/", Host="site.example").status == 403

    for path, method in (
        ("/", "GET"),
        (JOB, "GET"),
        (JOB, "OPTIONS"),
        ("/static/../api.py", "GET"),
    ):
        reply = console.send(path, method=method)
        assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
        assert not [name for name in reply.headers if name.startswith(("Access-", "Set-Cookie"))]
    assert reply.status == 404


def test_metrics_and_probes_answer_by_any_name(finished):
    with serving_run("0", finished.file, Job.from_yaml(finished.file), Tracker()) as url:
        replies = [Caller(url).send(p, Host="job:80") for p in ("/metrics", "/healthz", "/readyz")]
    assert [reply.status for reply in replies] == [200, 200, 503]


def test_bodies_are_bounded_and_checked(console):
    assert "4 MiB" in console.api("/notes/try", b" " * (5 << 20), status=413)["error"]
    for body in (b"", b"\xff", b"[" * 100_000, {}, {"all": True, "ids": ["0:1"]}, {"id": "0:1"}):
        assert console.api("/notes/redrive", body, status=400)["error"]
    assert console.api("/notes/causes")["new"] == 5


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_token_that_is_made_reaches_its_owner_and_no_log(
    tmp_path, monkeypatch, caplog, is_terminal
):
    monkeypatch.delenv("HEADRACE_TOKEN", raising=False)
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    screen.isatty = lambda: is_terminal
    caplog.set_level(logging.INFO, "headrace")
    with tokens.issuing("http://127.0.0.1:1", tmp_path) as token:
        (file,) = tmp_path.iterdir()
        assert (file.read_text().strip(), stat.S_IMODE(file.stat().st_mode)) == (token, 0o600)
    assert not file.exists()
    assert str(file) in caplog.text
    assert token not in caplog.text
    assert (f"/#token={token}" in screen.getvalue()) == is_terminal
