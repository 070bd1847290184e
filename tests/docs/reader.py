"""Follows one page from top to bottom in an empty folder, as a reader would.

| Example | Is |
|---|---|
| `sh`, `console` | run by bash, a command at a time. One that names a port stays up until `stop`. |
| `python` | run as a script |
| `yaml` | completed to a job, held against the schema, loaded, and run in a copy of the folder |
| any other | for the page's set-up to `take` and check, or the test fails |

A first line such as `# steps.py` saves an example under that name, and a whole job is `job.yaml`.
Each loopback port in a page is replaced by one of this test's. No other address is let through.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import contextmanager
from pathlib import Path

from devtools.kafka.process import LOOPBACK, free_ports, tethered
from headrace.dataflows import Job, run
from tests.docs import exempt, jobs, likeness
from tests.docs.manual import ROOT, examples
from tests.support.project import Project, wait_for
from tests.support.relay import call

NOTES = [
    {
        "id": n,
        "title": title,
        "text": f"{title} {'bring water to the wheel. ' * 5}",
        "year": 2020 + n,
    }
    for n, title in enumerate(["Weirs", "Sluices", "Headraces"], 1)
]

_PORT = re.compile(r"(127\.0\.0\.1:|localhost:|--http |--port |-p )(\d{4,5})\b")
_LISTENS = re.compile(r"(?:--http|--port|-p) (\d+)")
_HOST = re.compile(r"://([^/:\s'\"]+)|(\w[\w.-]*[a-z.][\w.-]*):\d{4,5}\b")
_FILE_NAME = re.compile(r"# ([\w-]+\.(?:py|ya?ml))\n")


class Reader:
    def __init__(self, page, folder, request, stack):
        self.folder, self.project = folder, Project(folder)
        self.fixture, self.enter = request.getfixturevalue, stack.enter_context
        self.base = dict(jobs.BASE)
        """Supplies the keys that a YAML example leaves out."""
        self._left = deque(examples(page))
        self._replacements, self._ports, self._servers = [], {}, []
        self._scratch = Path(self.enter(tempfile.TemporaryDirectory()))
        (self._scratch / ".curlrc").write_text("fail\nnoproxy = *\n")
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.export(PATH=path, CURL_HOME=str(self._scratch))
        self.write("in.jsonl", NOTES)

    def export(self, **variables):
        for name, value in variables.items():
            self.fixture("monkeypatch").setenv(name, value)

    def write(self, name, content):
        """Text, or records as JSON Lines."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = (
            content if isinstance(content, str) else "".join(f"{json.dumps(r)}\n" for r in content)
        )
        path.write_text(text)

    def job(self, file="job.yaml", **settings):
        self.write(file, json.dumps(self.base | settings))

    def copy(self, source, to=None):
        """A file of the repository, with this test's addresses and names."""
        self.write(to or source, self.localized((ROOT / source).read_text()))

    def replace(self, old, new):
        """In all later examples. `old` is a pattern, and addresses in `new` are this test's."""
        self._replacements.append((old, new))
        self._ports |= {port: port for _, port in _PORT.findall(new)}

    def use_kafka(self, name):
        """The job `name` and its topics get names of their own on the tests' broker."""
        kafka = self.fixture("kafka")
        self.replace(r"127\.0\.0\.1:9092", kafka.brokers)
        self.replace(
            rf"\b{name}(?=\.(raw|clean))|(?<=name: ){name}|(?<=\.headrace/){name}", kafka.name
        )
        self.export(KAFKA_BROKERS=kafka.brokers)
        return kafka

    def localized(self, text):
        for old, new in self._replacements:
            text = re.sub(old, new, text)
        return _PORT.sub(lambda found: found[1] + self.port(found[2]), text)

    def port(self, shown):
        if shown not in self._ports:
            port = str(free_ports(1)[0])
            self._ports |= {shown: port, port: port}
        return self._ports[shown]

    def reach(self, marker):
        """Follow the page up to the next example that has this text."""
        assert any(marker in each.text for each in self._left), f"no example left has {marker!r}"
        while marker not in self._left[0].text:
            self.follow(self._left.popleft())

    def take(self, marker):
        """The same, and that example is the caller's to check."""
        self.reach(marker)
        return self._left.popleft()

    def do(self, marker, **options):
        """The same, and follow that example too."""
        return self.follow(self.take(marker), **options)

    def finish(self):
        while self._left:
            self.follow(self._left.popleft())
        self.stop()

    def follow(self, example, **options):
        with _about(example):
            if exemption := exempt.find(example):
                return exemption.check(example, self)
            text = self.localized(example.text)
            if named := _FILE_NAME.match(text):
                self.write(named[1], text)
            match example.language:
                case "sh":
                    printed = self.shell(text, fails=(example.output or "").startswith("Error: "))
                    if example.output is not None:
                        likeness.assert_text(example.output, printed)
                    return printed
                case "python":
                    _require_loopback(text)
                    if not named:
                        self.write("example.py", text)
                    return self.shell(f"python {named[1] if named else 'example.py'}")
                case "yaml":
                    if not named and self.base.keys() <= jobs.parse(text).keys():
                        self.write("job.yaml", text)
                    return self._run_job(text, **options)
            raise AssertionError("is not covered. See tests/docs/reader.py and set_ups.py.")

    def shows(self, marker, real, varying=()):
        """The next example with this text is a sample of `real`."""
        with _about(example := self.take(marker)):
            if example.language == "json":
                likeness.assert_json(example.text, real, varying)
            else:
                likeness.assert_text(example.text, real)

    def load(self, text, folder=None):
        text = jobs.whole(text, self.base)
        assert jobs.flagged(text) == []
        file = (folder or self.folder) / "example.yaml"
        file.write_text(text)
        return Job.from_yaml(file)

    def _run_job(self, text, dead_lettered=0):
        """Gives the copy of the folder, with the job's output."""
        _require_loopback(text)
        copy = Path(tempfile.mkdtemp(dir=self._scratch))
        shutil.copytree(self.folder, copy, dirs_exist_ok=True)
        job = self.load(text, copy)
        _require_loopback(str(getattr(job.source, "url", "")))
        counts, project = run(job, drain=True).counts, Project(copy)
        assert counts.delivered
        assert counts.dead_lettered == dead_lettered, project.letters()
        return project

    def shell(self, command, fails=False):
        """Gives the standard output, or the error. Every question is answered with yes."""
        command = self.localized(command)
        _require_loopback(command)
        if not _LISTENS.search(command) and (
            found := re.search("headrace (serve|console)", command)
        ):
            option = {"serve": "--port", "console": "--http"}[found[1]]
            command += f" {option} {self.port(found[1])}"
        if listens := _LISTENS.search(command):
            return self._serve(command, listens[1])
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command],
            cwd=self.folder,
            input="y\n",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    def _serve(self, command, port):
        """Gives the file that takes its log."""
        log = self._scratch / f"{port}.log"
        earlier, _, last = command.rpartition("\n")
        with log.open("w") as file:
            options = {"cwd": self.folder, "stdout": file, "stderr": file}
            server = self.enter(tethered(["bash", "-ec", f"{earlier}\nexec {last}"], **options))

        def is_ready():
            assert server.poll() is None, log.read_text()
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, int(port))):
                    return False
            if "headrace run" not in command:
                return True
            return call(f"http://{LOOPBACK}:{port}", "GET", "/readyz")[0] == 200

        wait_for(is_ready)
        self._servers.append((server, log))
        return log

    def stop(self):
        """End what has stayed up."""
        for server, log in self._servers:
            assert server.poll() is None, log.read_text()
            server.terminate()
        while self._servers:
            self._servers.pop()[0].wait(60)


def _require_loopback(text):
    hosts = {"".join(found) for found in _HOST.findall(text)}
    assert hosts <= {LOOPBACK, "localhost"}, "replace the outside addresses with a stand-in's"


@contextmanager
def _about(example):
    try:
        yield
    except Exception as error:
        error.add_note(f"The example is at {example}:\n{example.text}")
        raise
