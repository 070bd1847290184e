"""Every example in the manual works. reader.py says how each kind is run."""

from contextlib import ExitStack

import pytest

from tests.docs import exempt
from tests.docs.manual import PAGES, Example, examples
from tests.docs.reader import Reader
from tests.docs.set_ups import SET_UPS


@pytest.fixture
def reading(tmp_path, request):
    with ExitStack() as stack:
        yield lambda page: Reader(page, tmp_path, request, stack)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) or page in SET_UPS])
def test_a_reader_can_follow(page, reading):
    reader = reading(page)
    if page in SET_UPS:
        SET_UPS[page](reader)
    reader.finish()


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("json", "{}", "is not covered"),
        ("", "headrace --help", "is not covered"),
        ("sh", "ls nothing | cat", "nothing"),
        ("python", "import nowhere", "ModuleNotFoundError"),
        ("yaml", "steps: [{type: chunk, sise: 3}]", "steps.0"),
        ("yaml", "steps: [{type: chunk, field: absent}]", "delivered"),
        ("sh", "echo https://example.invalid", "outside addresses"),
        ("sh", "make nothing", "make nothing"),
    ],
)
def test_a_faulty_or_uncovered_example_fails(reading, language, text, complaint):
    with pytest.raises(AssertionError, match=complaint):
        reading("README.md").follow(Example("README.md", 1, language, text))


def test_every_exemption_and_set_up_is_in_use():
    assert {exempt.find(each) for page in PAGES for each in examples(page)} >= set(exempt.EXEMPT)
    assert SET_UPS.keys() <= set(PAGES)
