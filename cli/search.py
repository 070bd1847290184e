"""`headrace search`."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from headrace.cli import showing
from headrace.cli.common import AsJson, JobFile, load
from headrace.cli.showing import counted, inert

if TYPE_CHECKING:
    from headrace.core.search import Graph, QueryError, SearchResult, Snippet


def search(
    job_file: JobFile,
    query: Annotated[
        str, typer.Argument(help='Words, or with AND, OR, NOT, "phrase", prefix*, field:, NEAR().')
    ] = "",
    mode: Annotated[str, typer.Option(help="lexical, semantic or hybrid.")] = "hybrid",
    limit: Annotated[int, typer.Option(help="The most hits to show.")] = 20,
    filters: Annotated[
        list[str] | None,
        typer.Option("--filter", metavar="FACET=VALUE", help="Or with !=, >= or <=. Repeatable."),
    ] = None,
    facet_limit: Annotated[int, typer.Option(help="The most values to show of a facet.")] = 10,
    related: Annotated[
        str | None, typer.Option(metavar="ID", help="Add the documents around this hit.")
    ] = None,
    vectors: Annotated[bool, typer.Option("--vectors", help="Keep vectors in the hits.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search what a job has delivered to its `search` destination, running or not."""
    from headrace.core.search import QueryError
    from headrace.dataflows.search import open_searcher

    options: dict[str, Any] = {"mode": mode, "limit": limit, "facet_limit": facet_limit}
    with open_searcher(load(job_file)) as searcher:
        try:
            result = searcher.search(
                query, filters=filters or (), related=related, vectors=vectors, **options
            )
        except QueryError as error:
            if as_json:
                place = {"position": error.position, "token": error.token}
                # Unlike the codec, this can show a token that is not UTF-8.
                print(json.dumps({"error": {"message": str(error), **place}}))
            raise QueryError(_pointing(error, query)) from None
    for how, gaps in (("degraded", result.degraded), ("skipped", result.skipped)):
        for gap in gaps:
            print(f"The {gap.leg} leg was {how}: {inert(gap.reason)}", file=sys.stderr)
    if as_json:
        print(showing.as_json(result))
    else:
        typer.echo("\n".join(_lines(result)))


def _pointing(error: "QueryError", query: str) -> str:
    from rich.cells import cell_len

    if (at := error.position) is None:
        return inert(error)
    before, rest = inert(query[max(at - 60, 0) : at]), inert(query[at : at + 60])
    marks = " " * cell_len(before) + "^" * max(cell_len(inert(error.token[:60])), 1)
    return f"in the query at position {at}: {inert(error)}\n  {before}{rest}\n  {marks}"


def _lines(result: "SearchResult") -> Iterator[str]:
    if result.query.strip() or not result.graph:
        for rank, hit in enumerate(result.hits, 1):
            first, *others = list(map(_marked, hit.snippets)) or ["(no text)"]
            yield f"{rank:>3}. {first}"
            yield from (f"     {other}" for other in others)
            yield typer.style(f"     {inert(hit.id)}  {' + '.join(hit.legs)}\n", dim=True)
        for facet in result.facets:
            if values := ", ".join(f"{inert(value)} ({count:,})" for value, count in facet.counts):
                yield f"{facet.field}: {values}"
        found = f"{counted(len(result.hits), 'hit')} in {result.elapsed_ms:,.0f} ms"
        yield f"{found}. Matching the words and filters: {result.total_matched:,}."
    if result.graph:
        yield from _graph_lines(result.graph)


def _marked(snippet: "Snippet") -> str:
    pieces, at = [], 0
    for start, end in snippet.highlights:
        pieces += [inert(snippet.text[at:start]), typer.style(snippet.text[start:end], bold=True)]
        at = end
    return "".join([*pieces, inert(snippet.text[at:])])


def _graph_lines(graph: "Graph") -> Iterator[str]:
    unsettled = "" if graph.converged else " The communities had not settled."
    others = counted(len(graph.nodes) - 1, "document")
    yield f"Related to {inert(graph.seed)}: {others}.{unsettled}"
    for community in sorted({node.community for node in graph.nodes}):
        yield f"  Community {community + 1}"
        for node in graph.nodes:
            if node.community == community:
                yield f"    {inert(node.title)}  {typer.style(inert(node.id), dim=True)}"
