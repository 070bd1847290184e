"""`headrace claims`."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from headrace.cli import showing
from headrace.cli.common import AsJson, JobFile, Limit, load
from headrace.cli.showing import counted, inert, moment

if TYPE_CHECKING:
    from headrace.dataflows import Job
    from headrace.processors.llm.rejections import Rejection, Rejections

_ID_HELP = "As `list` gives it."


def list_(
    job_file: JobFile,
    step: Annotated[str | None, typer.Option(metavar="NAME", help="Only this step's.")] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="WORD", help="Only the invalid, or the ungrounded.")
    ] = None,
    all_: Annotated[bool, typer.Option("--all", help="The resolved ones too.")] = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the claims that were rejected and are not resolved, oldest first."""
    reasons: Counter[str] = Counter()
    with closing(_store(load(job_file))) as store:
        if as_json:
            print('{"claims":[', end="")
        for each in store:
            is_chosen = step in (None, each.step) and reason in (None, each.reason)
            if not is_chosen or (each.resolved_at and not all_):
                continue
            reasons[each.reason] += 1
            if limit is not None and reasons.total() > limit:
                continue
            if as_json:
                print("," * (reasons.total() > 1), showing.as_json(each), sep="", end="")
                continue
            if reasons.total() == 1:
                print(f"{'ID':16}  {'STATE':8}  {'REASON':10}  DOCUMENT, AND WHY")
            state = "resolved" if each.resolved_at else "open"
            why = inert(f"{each.document or each.place}  {each.detail[:160]}")
            print(f"{each.id}  {state:8}  {each.reason:10}  {why}")
    if as_json:
        print(f'],"total":{reasons.total()},"reasons":{showing.as_json(dict(reasons))}}}')
    else:
        parts = ", ".join(f"{count:,} {why}" for why, count in reasons.most_common())
        print(counted(reasons.total(), "rejected claim") + (f": {parts}" if parts else ""))


def show(
    job_file: JobFile,
    id: Annotated[str, typer.Argument(metavar="ID", help=_ID_HELP)],
    as_json: AsJson = False,
) -> None:
    """Show a rejected claim, with the text that it was held against."""
    from msgspec.structs import asdict

    with closing(_store(load(job_file))) as store:
        rejection = _find(store, id)
        facts: dict[str, Any] = asdict(rejection) | {"text": store.text_of(rejection)}
    if as_json:
        print(showing.as_json(facts))
        return
    for name, fact in facts.items():
        if fact is not None:
            fact = moment(datetime.fromtimestamp(fact, UTC)) if name.endswith("_at") else fact
            print(f"{name:12} {inert(fact) if isinstance(fact, str) else showing.as_json(fact)}")


def resolve(
    job_file: JobFile,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help=_ID_HELP)],
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record.")] = None,
    correction: Annotated[
        str | None,
        typer.Option(metavar="JSON", help='The fields to change, such as {"quote": "..."}.'),
    ] = None,
) -> None:
    """Mark rejected claims as dealt with. A corrected one is delivered when it is replayed."""
    from headrace.core import ConfigError

    job = load(job_file)
    with closing(_store(job)) as store:
        chosen = [_find(store, id) for id in dict.fromkeys(ids)]
        corrected = None
        if correction is not None:
            if len(chosen) > 1:
                raise ConfigError("a correction is for one claim. Give one id.")
            corrected = _corrected(job, chosen[0], correction, store.text_of(chosen[0]))
        store.resolve(chosen, note, corrected)
    print(f"Resolved {counted(len(chosen), 'claim')}.")
    if corrected:
        print(f"To deliver it, have `headrace replay` read {inert(chosen[0].place)} again.")


def _corrected(job: "Job", rejection: "Rejection", changes: str, text: str) -> dict[str, Any]:
    from headrace.core import ConfigError, InvalidRecord, codec
    from headrace.core.step import step_names
    from headrace.processors.llm.claims import Judge, Rejected
    from headrace.processors.llm.step import LlmStep

    step = dict(zip(step_names(job.steps), job.steps, strict=True)).get(rejection.step)
    if not (isinstance(step, LlmStep) and step.task == "claims"):
        raise ConfigError(f"the job no longer has a step {rejection.step} that makes claims")
    try:
        changed = codec.decode(changes.encode(errors="surrogateescape"))
    except InvalidRecord:
        raise ConfigError('--correction should be a JSON object, like {"quote": "..."}') from None
    claim = (rejection.claim if isinstance(rejection.claim, dict) else {}) | changed
    if isinstance(verdict := Judge(step.schema_)(claim, text), Rejected):
        raise ConfigError(f"the corrected claim is {verdict.reason}: {inert(verdict.detail)}")
    return claim


def _store(job: "Job") -> "Rejections":
    from headrace.processors.llm.rejections import Rejections

    return Rejections(job.steps_folder)


def _find(store: "Rejections", id: str) -> "Rejection":
    from headrace.core import ConfigError

    if (found := store.find(inert(id))) is None:
        raise ConfigError(f"no rejected claim has the id {inert(id)}. See `headrace claims list`.")
    return found


COMMANDS: dict[str, Callable[..., None]] = {"list": list_, "show": show, "resolve": resolve}
