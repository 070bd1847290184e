import json
import ssl
import subprocess
import threading
from base64 import b64encode

import pytest
from pydantic import ValidationError

from devtools.kafka.process import free_ports
from headrace.core.errors import DestinationError, InvalidRecord
from tests.connectors.opensearch.support import NUMBERS, error, numbered, numbers, record
from tests.support.relay import Relay

PASSWORD = "correct-horse-battery"
ONE = [record("a", {"n": 1})]


def waits(index, records=ONE):
    """Why the records are to be offered again."""
    try:
        failures = index.upsert(records)
    except ConnectionError as fault:
        return str(fault)
    assert len(failures) == len(records)
    assert all(isinstance(fault, ConnectionError) for fault in failures.values())
    return str(failures[0])


def item(status, kind, reason="because"):
    return lambda _: (200, {"items": [{"index": {"status": status, **error(kind, reason)}}]})


@pytest.mark.parametrize(
    "answer",
    [
        item(429, "rejected_execution_exception"),
        item(429, "es_rejected_execution_exception"),
        item(429, "circuit_breaking_exception"),
        item(503, "unavailable_shards_exception"),
        item(500, "i_o_exception"),
        item(404, "index_not_found_exception"),
        item(400, "validation_exception", "this action would add [2] total shards"),
        lambda _: (429, error("circuit_breaking_exception")),
        lambda _: (400, error("illegal_argument_exception")),
        lambda _: (502, b"<html>Bad gateway</html>"),
        lambda _: (200, b"<html>Please sign in</html>"),
        lambda _: (200, {"items": []}),
        lambda _: (302, b""),
        lambda _: None,
    ],
)
def test_what_is_not_about_the_document_is_waited_out(open_index, relay, answer):
    relay.answer = answer
    assert waits(open_index(url=relay.url))


def test_elasticsearchs_name_for_a_refusal_is_understood(open_index, relay):
    relay.answer = item(400, "document_parsing_exception", "[1:6] failed to parse field [n]")
    assert isinstance(open_index(url=relay.url).upsert(ONE)[0], InvalidRecord)


@pytest.mark.parametrize("block", ["write", "read_only", "read_only_allow_delete"])
def test_a_real_block_is_waited_out(opensearch, open_index, block):
    opensearch.create(**{f"blocks.{block}": True})
    index = open_index()
    assert "cluster_block_exception" in waits(index, [*ONE, record("gone")])

    opensearch.ask("PUT", "_settings", {f"index.blocks.{block}": False})
    assert index.upsert(ONE) == {}


def test_a_closed_index_or_a_missing_pipeline_is_waited_out(opensearch, open_index):
    opensearch.create()
    assert "does not exist" in waits(open_index(pipeline="gone"))
    opensearch.ask("POST", "_close")
    assert "index_closed_exception" in waits(open_index())
    assert "index_closed_exception" in waits(open_index(), [record("a", *numbered(1, 2))])


def test_a_server_that_never_answers_meets_a_deadline(open_index, relay):
    released = threading.Event()
    relay.answer = lambda _: released.wait() and None
    assert "did not answer within 0.2 s" in waits(open_index(url=relay.url, timeout="200ms"))
    released.set()


def test_another_node_takes_over(opensearch, open_index, relay):
    relay.answer = lambda _: (503, b"starting")
    nobody = f"http://127.0.0.1:{free_ports(1)[0]}"
    index = open_index(url=[nobody, relay.url, opensearch.url])

    assert index.upsert(ONE) == index.upsert(ONE) == {}
    assert len(relay.requests) == 1


@pytest.mark.parametrize("at", range(5))
@pytest.mark.parametrize("docs", [(7, 8), (7, "bad", 8, 9, 10, 11), ()])
def test_a_reply_lost_at_any_point_changes_nothing(opensearch, open_index, relay, docs, at):
    opensearch.create(NUMBERS)
    open_index().upsert([record("a", *numbered(1, 2, 3, 4))])

    def answer(request):
        reply = request.forward()
        return None if len(relay.requests) == at + 1 else reply

    relay.answer, index = answer, open_index(url=relay.url)
    try:
        failures = index.upsert([record("a", *numbered(*docs))])
    except ConnectionError:
        failures = index.upsert([record("a", *numbered(*docs))])

    assert bool(failures) == ("bad" in docs)
    assert numbers(opensearch) == ([1, 2, 3, 4] if failures else list(docs))


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: (401, f"no such user: {request.headers['Authorization']}".encode()),
        lambda _: (403, error("security_exception", f"no permissions with {PASSWORD}")),
        item(403, "security_exception"),
    ],
)
def test_a_refused_identity_stops_the_job_and_shows_no_secret(open_index, relay, answer):
    relay.answer = answer
    with pytest.raises(DestinationError) as raised:
        open_index(url=relay.url, username="job", password=PASSWORD).upsert(ONE)

    proof = b64encode(f"job:{PASSWORD}".encode()).decode()
    assert relay.requests[0].headers["Authorization"] == f"Basic {proof}"
    assert PASSWORD not in str(raised.value)
    assert proof not in str(raised.value)


def test_other_ways_to_sign_in(build, open_index, relay):
    open_index(url=relay.url, api_key="aWQ6a2V5").upsert(ONE)
    in_url = relay.url.replace("//", "//job:p%40ssword@")
    open_index(url=in_url).upsert([record("b", {})])

    sent = [request.headers["Authorization"] for request in relay.requests]
    assert sent == ["ApiKey aWQ6a2V5", f"Basic {b64encode(b'job:p@ssword').decode()}"]
    assert "ssword" not in repr(build(url=in_url)).replace("password", "")


def test_a_user_who_may_only_write_can_run(opensearch, build, context, open_index, relay):
    denied = 403, error("security_exception")
    relay.answer = lambda request: request.forward() if "_bulk" in request.path else denied
    destination = build(url=relay.url)
    destination.check(context, {}, False)
    destination.prepare(context, {}, 1, None)
    assert open_index(url=relay.url).upsert(ONE) == {}

    with pytest.raises(DestinationError, match="permission"):
        build(url=relay.url, mappings=NUMBERS).prepare(context, {}, 1, None)


def test_tls_with_a_ca_and_a_client_certificate(opensearch, open_index, tmp_path):
    for name, lock in (("server", "-nodes"), ("client", f"-passout pass:{PASSWORD}")):
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 {lock} -subj /CN={name}"
            f" -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "client.crt")
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    ca = {"ca_file": tmp_path / "server.crt"}
    client = {"cert_file": tmp_path / "client.crt", "key_file": tmp_path / "client.key"}

    with Relay(opensearch.url, tls) as relay:
        with pytest.raises(DestinationError, match=r"cannot set up TLS from .*client\.key"):
            open_index(url=relay.url, **ca, **client)
        client["key_password"] = PASSWORD
        assert "not trusted" in waits(open_index(url=relay.url, **client))
        assert "cert_file" in waits(open_index(url=relay.url, **ca))
        assert open_index(url=relay.url, **ca, **client).upsert(ONE) == {}
        assert open_index(url=relay.url, verify_tls=False, **client).upsert(ONE) == {}


def test_an_outage_at_the_start_only_delays_the_index(
    opensearch, build, context, open_index, relay
):
    relay.answer = lambda _: (503, b"starting")
    settings = {"url": relay.url, "mappings": {"dynamic": "strict", **NUMBERS}}
    destination = build(**settings)
    with pytest.raises(DestinationError, match="503"):
        destination.probe(context)
    destination.check(context, {}, False)
    destination.prepare(context, {}, 1, None)
    index = open_index(**settings)
    assert waits(index)

    relay.mend()
    assert index.upsert(ONE) == {}
    assert '"strict"' in json.dumps(opensearch.ask("GET", "_mapping"))


def test_what_cannot_work_is_refused_at_the_start(opensearch, build, context):
    name = opensearch.index
    with pytest.raises(DestinationError, match="pipeline gone does not exist"):
        build(pipeline="gone").check(context, {}, False)
    with pytest.raises(DestinationError, match="No handler for type"):
        build(mappings={"properties": {"n": {"type": "lung"}}}).prepare(context, {}, 1, None)
    assert opensearch.indexes() == []

    for suffix in "ab":
        opensearch.ask("PUT", f"/{name}-{suffix}", {"aliases": {name: {}}})
    with pytest.raises(DestinationError, match="alias of 2 indexes"):
        build().check(context, {}, False)

    stream = f"stream-{name}"
    template = {"index_patterns": [stream], "data_stream": {}}
    opensearch.ask("PUT", f"/_index_template/{stream}", template)
    opensearch.ask("PUT", f"/_data_stream/{stream}")
    with pytest.raises(DestinationError, match="is a data stream"):
        build(index=stream).check(context, {}, False)
    opensearch.ask("DELETE", f"/_data_stream/{stream}")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"index": "Papers"}, "lower case"),
        ({"index": "papers*"}, "lower case"),
        ({"index": "_all"}, "lower case"),
        ({"url": f"job:{PASSWORD}@localhost:9200"}, "https://HOST:"),
        ({"username": "job"}, "both"),
        ({"username": "job", "password": PASSWORD, "api_key": "aWQ6a2V5"}, "Keep one"),
    ],
)
def test_bad_settings(build, settings, said):
    with pytest.raises(ValidationError, match=said) as raised:
        build(**settings)
    assert PASSWORD not in str(raised.value)
