"""Checks a command line for real commands, options and targets, without running it."""

import re

import typer.main

from headrace.cli.main import app
from tests.docs.manual import ROOT


def assert_real(line):
    program, *words = line.split()
    if program == "make":
        targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
        assert words[0] in targets, line
        return
    assert program == "headrace", line
    commands = [typer.main.get_command(app)]
    for word in words:
        if not hasattr(commands[0], "commands") or not word[0].islower():
            break
        commands = [commands[0].commands.get(name) for name in word.split("|")]
        assert all(commands), line
    for command in commands:
        known = {name for each in command.params for name in each.opts + each.secondary_opts}
        assert set(re.findall(r"--[a-z][\w-]*", line)) <= known | {"--help"}, line
