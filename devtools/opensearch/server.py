"""One OpenSearch node on loopback, without authentication or TLS."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from devtools.kafka import LaunchError
from devtools.kafka.process import LOOPBACK, free_ports, tethered
from devtools.opensearch.install import environment, knn_plugin

_START_SECONDS = 240
# The gateway logs this once the node takes writes.
_STARTED = "indices into cluster_state"
# Loading the other modules would take a good part of the start.
_MODULES = (
    "analysis-common",
    "ingest-common",
    "lang-painless",
    "reindex",
    "transport-grpc",  # The k-NN plugin does not load without it.
    "transport-netty4",
)

_QUICK_START = ("-Xms256m", "-Xmx512m", "-XX:TieredStopAtLevel=1")
_FULL_SPEED = ("-Xms1g", "-Xmx1g")
_SINGLE_NODE = {
    "discovery.type": "single-node",
    "network.host": LOOPBACK,
    # A nearly full disk, as developers have them, would make every index read-only.
    "cluster.routing.allocation.disk.threshold_enabled": "false",
}
_LOGGING = """\
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d %p %c{1} %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""


@contextmanager
def node(
    port: int = 0, settings: Mapping[str, str] | None = None, full_speed: bool = False
) -> Iterator[str]:
    """Yield the URL of a new server, whose data is deleted afterwards.

    With `full_speed` it starts more slowly, and has Java's optimising compiler and more memory.
    """
    installed = environment()
    spare, transport = free_ports(2)
    ports = {"http.port": port or spare, "transport.port": transport}
    with tempfile.TemporaryDirectory(prefix="headrace-opensearch-") as name:
        home = Path(name)
        _lay_out(installed, home)
        (home / "config" / "opensearch.yml").write_text(
            json.dumps({**_SINGLE_NODE, **ports, **(settings or {})})
        )
        java = str(home / "java" / "jvm" / "bin" / "java")
        command = [java, *(_FULL_SPEED if full_speed else _QUICK_START), *_arguments(home)]
        log = home / "server.log"
        options = {"cwd": home, "stdin": subprocess.DEVNULL, **_unprivileged(home)}
        with (
            log.open("wb") as output,
            tethered(command, stdout=output, stderr=output, **options) as server,
        ):
            deadline = time.monotonic() + _START_SECONDS
            while _STARTED not in (said := log.read_text(errors="replace")):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise LaunchError(f"OpenSearch did not start:\n{said[-6000:]}")
                time.sleep(0.1)
            yield f"http://{LOOPBACK}:{ports['http.port']}"


@contextmanager
def opensearch(
    settings: Mapping[str, str] | None = None, full_speed: bool = False
) -> Iterator[str]:
    """Yield the URL in `$HEADRACE_OPENSEARCH_URL`, or that of a new server."""
    if url := os.environ.get("HEADRACE_OPENSEARCH_URL"):
        yield url
    else:
        with node(0, settings, full_speed) as url:
            yield url


def _lay_out(installed: Path, home: Path) -> None:
    """Everything that the server needs, as its user may not be able to read the cache."""
    for folder in ("config", "plugins", "tmp"):
        (home / folder).mkdir()
    (home / "config" / "log4j2.properties").write_text(_LOGGING)
    copy = partial(shutil.copytree, copy_function=_link_or_copy)
    for folder in ("agent", "bin", "lib", *(f"modules/{module}" for module in _MODULES)):
        copy(installed / "libexec" / "opensearch" / folder, home / folder)
    shutil.unpack_archive(knn_plugin(), home / "plugins" / "opensearch-knn")
    unused = shutil.ignore_patterns("jmods", "src.zip", "legal", "man")
    copy(installed / "lib" / "jvm", home / "java" / "jvm", ignore=unused)
    for library in (installed / "lib").glob("libz.*"):
        shutil.copy(library, home / "java")


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copy(source, target)


def _unprivileged(home: Path) -> dict[str, Any]:
    """OpenSearch must not run as root, which is who runs the tests in many a container."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam("nobody")
    for folder in (home, home / "config", home / "tmp"):
        os.chown(folder, user.pw_uid, user.pw_gid)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _arguments(home: Path) -> list[str]:
    """Stands in for `bin/opensearch`, which starts Java several times before the server."""
    return [
        "-XX:+UseSerialGC",
        f"-javaagent:{home}/agent/opensearch-agent.jar",
        f"-Djava.io.tmpdir={home}/tmp",
        "-Dlog4j2.disable.jmx=true",
        "-Dio.netty.noUnsafe=true",
        "-Dio.netty.noKeySetOptimization=true",
        f"-Dopensearch.path.home={home}",
        f"-Dopensearch.path.conf={home}/config",
        "-Dopensearch.distribution.type=tar",
        "-cp",
        f"{home}/lib/*",
        "org.opensearch.bootstrap.OpenSearch",
    ]
