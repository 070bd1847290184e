"""Install conda-forge's OpenSearch with its Java, and its makers' k-NN plugin, into the cache."""

import shutil
import sys
from pathlib import Path

from devtools.kafka import LaunchError
from devtools.kafka.cache import cached
from devtools.kafka.java import resolve_jars, run

_PACKAGES = ("opensearch=3.5.0", "openjdk=21")
_INSTALLERS = ("micromamba", "mamba", "conda")
_HOW_TO_INSTALL = """\
OpenSearch comes from conda-forge, which needs micromamba, mamba or conda on the PATH.
HEADRACE_OPENSEARCH_URL names an existing throw-away server instead."""


def environment() -> Path:
    """The conda environment, created on first use."""

    def build(folder: Path) -> None:
        installer = next(filter(None, map(shutil.which, _INSTALLERS)), None)
        if not installer:
            raise LaunchError(_HOW_TO_INSTALL)
        print("Fetching OpenSearch from conda-forge (once)...", file=sys.stderr)
        channel = ["--override-channels", "--channel", "conda-forge"]
        run([installer, "create", "--yes", "--prefix", str(folder / "env"), *channel, *_PACKAGES])

    return cached("opensearch", " ".join(_PACKAGES).encode(), build) / "env"


def knn_plugin() -> Path:
    """A zip file. It has no native libraries, so of its engines only `lucene` works."""
    [archive] = resolve_jars("opensearch-knn", Path(__file__).with_name("pom.xml")).glob("*.zip")
    return archive
