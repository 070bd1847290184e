import json
from urllib.parse import quote

import pytest

from headrace.core import Pipeline, secrets


@pytest.fixture(autouse=True)
def _none_known(monkeypatch):
    monkeypatch.setattr(secrets, "known", set())


@pytest.mark.parametrize("password", ['hunter\\"2é/', "line\nhunter", 20260301])
@pytest.mark.parametrize("spell", [str, repr, json.dumps, lambda text: quote(str(text), safe="")])
def test_a_password_is_masked_however_a_step_quotes_it(password, spell):
    def log_in(doc, password):
        raise ValueError(f"refused {spell(password)}")

    run = Pipeline({"call": log_in, "params": {"password": password}}).run_all([{}])
    assert run.dead_letters[0].error.message.replace("'", "").replace('"', "") == "refused ***"


def test_a_password_in_a_url_is_masked_as_the_server_gets_it():
    secrets.notice("database", "postgres://me:p%40ss-word@db/papers")
    assert secrets.redact("p%40ss-word is p@ss-word") == "*** is ***"


def test_counts_and_times_are_no_secrets():
    secrets.notice("", {"max_tokens": 4000, "token.refresh.ms": 60000, "password": True})
    assert not secrets.known
