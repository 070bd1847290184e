"""examples/remote, with its Java processor running for real."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from devtools.kafka.cache import locked
from devtools.kafka.java import java, resolve_jars
from headrace.core import Document, Label, codec
from tests.processors.http.servers import SERVE, results, running

EXAMPLE = Path(__file__).parents[3] / "examples" / "remote"


@pytest.fixture(scope="module")
def sentences() -> Iterator[str]:
    jars = resolve_jars("remote-example", EXAMPLE / "java" / "pom.xml")
    source = EXAMPLE / "java" / "Sentences.java"
    with running([java(), "-XX:TieredStopAtLevel=1", "-cp", f"{jars}/*", str(source), "0"]) as jvm:
        yield jvm.address


def test_java_changes_a_document_and_keeps_the_rest(sentences: str) -> None:
    text = '{"text":"A 🌊 came. It <went>.","big":%s,"exact":0.1000000000000000000001,"none":null'
    sent = (text % ("9" * 30)).encode()
    earlier = {"words": [Label(0, 1)]}
    doc = Document(codec.decode(sent + b"}"), b"\xff", [("h", None)], 5, "t", 0, 7, earlier)
    (result,) = results({"url": sentences}, [doc])
    (left,) = result.documents
    assert codec.encode(left.data) == sent + b',"sentence_count":2}'
    assert (left.key, left.headers, left.timestamp) == (b"\xff", [("h", None)], 5)
    assert left.labels == {**earlier, "sentences": [Label(0, 10), Label(10, 20)]}
    assert result.steps["http"].result == {"sentences": 2}


def test_a_java_error_arrives_with_its_language_and_stack(sentences: str) -> None:
    bad, good = results({"url": sentences}, [{}, {"text": "Fine."}])
    error = bad.failure.error
    assert (error.origin, error.language, error.address) == ("remote", "java", sentences)
    assert error.type == "java.lang.IllegalArgumentException"
    assert (error.message, error.passing) == ("the document has no text", False)
    assert "at Sentences.process(Sentences.java:" in error.stack
    assert good.outcome == "delivered"


def test_the_job() -> None:
    path = f"{Path(SERVE[0]).parent}:{Path(java()).parent}:{os.environ['PATH']}"
    with locked("maven"):
        said = subprocess.check_output(
            [EXAMPLE / "run"], env=os.environ | {"PATH": path}, text=True
        )
    counts, note, letter = (json.loads(line[line.index("{") :]) for line in said.splitlines())
    assert [counts[each] for each in ("delivered", "filtered", "dead_lettered")] == [1, 1, 1]
    assert (note["sentence_count"], note["keywords"]) == (2, ["channel", "turbine"])
    assert "Sentences.java" in str(letter)
