"""The core's subcommands."""

import json as json_module
import sys
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from qcore import _runner
from qcore._context import Context
from qcore._errors import InputError, describe
from qcore._estimate import Estimate
from qcore._fit import Fitter, target_of
from qcore._hooks import API_VERSION
from qcore._job import Keys
from qcore._ledger import attempts
from qcore._options import configure, options_class
from qcore._readers import read_counts
from qcore._registry import Offer, registry
from qcore._run_directory import Record, read_run
from qcore._storage import FORMAT, plain
from qcore._task import Quote
from qcore._text import aligned, key_values, print_results

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Estimators = Annotated[list[str] | None, Option("--estimator", "-e", help="An estimator; repeat for several.")]


def _quote_table(quotes: list[Quote]) -> str:
    rows = [
        [q.backend, "paid" if q.paid else "free", *(f"{n:,}" for n in q[2:5]), f"{q.ceiling:,}" * bool(q.ceiling)]
        for q in quotes
    ]
    return aligned([["backend", "cost", "settings", "jobs", "shots", "adaptive shots, at most"], *rows])


def _ask(quotes: list[Quote]) -> bool:
    print(_quote_table(quotes), file=sys.stderr)
    return sys.stdin.isatty() and typer.confirm("Submit the paid jobs?", err=True)


def run(
    job: Annotated[Path, Argument(help="The TOML job file.")],
    backend: Annotated[list[str] | None, Option("--backend", "-b", help="A backend; repeat for several.")] = None,
    estimator: Estimators = None,
    out: Annotated[Path | None, Option(help="The run directory; by default runs/NAME beside the job.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print settings, jobs and shots, and submit nothing.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Spend on paid backends without asking.")] = False,
    cluster: Annotated[str | None, Option(help="The address of a Dask scheduler, for independent tasks.")] = None,
    json: Json = False,
) -> None:
    """Run a job, or resume its unfinished run."""
    if dry_run:
        quotes = _runner.quote(job, backend=backend, estimator=estimator, out=out)
        plan = {"format": FORMAT, "results": [], "plan": [quote._asdict() for quote in quotes]}
        print(json_module.dumps(plan) if json else f"{_quote_table(quotes)}\nNothing was submitted.")
    else:
        results = _runner.run(job, backend=backend, estimator=estimator, out=out, confirm=yes or _ask, cluster=cluster)
        print_results(results, json=json)


def fit(
    source: Annotated[Path, Argument(metavar="FILE_OR_RUN", help="A count file or a run directory.")],
    estimator: Estimators = None,
    target: Annotated[str | None, Option(help="A state's name, a circuit file or a .npy file.")] = None,
    right_circular: Annotated[
        str | None, Option(metavar="+i|-i", help="In optics files, R is H + iV or H - iV.")
    ] = None,
    dims: Annotated[str | None, Option(metavar="3,3", help="The levels of each site, if the file cannot tell.")] = None,
    format: Annotated[str | None, Option(help="The reader, if the file's suffix does not tell.")] = None,
    read: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="An option of the reader.")] = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="[NAME.]KEY=VALUE", help="An option of the estimators, or of a named estimator or analysis."),
    ] = None,
    intervals: Annotated[bool, Option(help="Add intervals and diagnostics.")] = True,
    json: Json = False,
) -> None:
    """Fit a count file, or fit a saved run again."""
    estimators: dict[str, dict[str, Any]] = {name.lower(): {} for name in estimator or ["mle"]}
    analyses: dict[str, dict[str, Any]] = {}
    for path, value in key_values(option).items():
        name, _, key = path.rpartition(".")
        for table in (
            [estimators.get(name) if name in estimators else analyses.setdefault(name, {})]
            if name
            else estimators.values()
        ):
            table[key] = value
    fitter = Fitter.configured(estimators, analyses, intervals)
    if source.is_dir():
        records = (record for record in read_run(source).records() if record.counts is not None)
    else:
        given = {"right_circular": right_circular, "dims": dims and dims.replace(",", " ").split()}
        counts = read_counts(source, format, **{k: v for k, v in given.items() if v} | key_values(read))
        records = (record for record in [Record("", counts, None, [])])
    results: list[Estimate] = []
    for _, point in groupby(records, lambda record: [each.metadata.get("point") for each in record.estimates[:1]]):
        fitted = [_refit(record, fitter, target) for record in point]
        results += [each for record in _runner.compared(fitted, fitter, Context()) for each in record.estimates]
    if not results:
        raise InputError(f"{source} holds no counts to fit. If it is unfinished, run its job again to resume it.")
    print_results(results, json=json)


def _refit(record: Record, fitter: Fitter, target: str | None) -> Record:
    assert record.counts is not None
    state = record.target if target is None else target_of(record.counts, target)
    point = {"point": each.metadata["point"] for each in record.estimates if "point" in each.metadata}
    estimates = (fitter.fit(name, record.counts, state, Context()) for name in fitter.estimators)
    return record._replace(estimates=[each.extended(metadata=point) for each in estimates])


def cancel(path: Annotated[Path, Argument(metavar="RUN", help="The run directory.")]) -> None:
    """Cancel the queued jobs of a run. Those that have finished are kept for a resume."""
    saved = read_run(path)
    keys = Keys.parse({"backends": saved.info["job"].get("backends", {})}, str(path))
    waiting = sorted(
        (each for each in attempts(path) if each.state in ("sending", "queued")), key=lambda each: each.backend
    )
    cancelled = 0
    for name, group in groupby(waiting, lambda attempt: attempt.backend):
        backend = configure("backend", name, keys.backend_options(name)).open()
        for attempt in group if hasattr(backend, "cancel") else ():
            if job := attempt.job or backend.find(attempt.key):
                backend.cancel(job)
                cancelled += 1
    print(f"Asked to cancel {cancelled} job(s).")


def _entry(kind: str, offer: Offer) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "kind": kind,
        "name": offer.spec.name,
        "summary": offer.spec.summary,
        "source": offer.source,
    }
    try:
        model = None if kind in ("command", "display") else options_class(kind, offer.spec)
        fields = model.model_fields if model else {}
        defaults = {
            name: "required" if f.is_required() else f.get_default(call_default_factory=True)
            for name, f in fields.items()
        }
        return entry | {"options": plain(defaults), "error": None}
    except Exception as error:
        return entry | {"options": {}, "error": describe(error)}


def plugins(json: Json = False) -> None:
    """List what is installed: each plugin's source and options, and why any failed to load."""
    entries = [_entry(kind, offer) for kind, offers in registry().offers.items() for offer in offers.values()]
    if json:
        print(
            json_module.dumps({"format": FORMAT, "api": API_VERSION, "plugins": entries, "errors": registry().errors})
        )
        return
    for kind, group in groupby(entries, lambda entry: entry["kind"]):
        print(f"{kind}:")
        for entry in group:
            print(f"  {entry['name']:<12} {entry['summary']} ({entry['source']})")
            if detail := (entry["error"] and f"FAILED: {entry['error']}") or ", ".join(entry["options"]):
                print(f"  {'':<12} {'' if entry['error'] else 'options: '}{detail}")
    for source, error in registry().errors.items():
        print(f"FAILED {source}: {error}")
