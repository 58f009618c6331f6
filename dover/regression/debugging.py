"""Investigating a night's new regressions."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dover.budget import Meter
from dover.errors import BadInput, OverBudget
from dover.findings import Archive, CaseFindings, Investigation, words
from dover.investigate import Options, Progress, investigate
from dover.investigate.setup import Setup
from dover.regression.baseline import Baseline
from dover.regression.blame import CommitBlame, explained, find_change
from dover.regression.catalogue import LoadedCase
from dover.regression.checking import describe_error
from dover.regression.history import SuiteHistory
from dover.regression.results import CaseResult
from dover.report import write_investigation
from dover.scenario import Scenario
from dover.trace.model import Run

MOST_A_NIGHT = 5
"""How many regressions are investigated. One bad commit can break every case in the same way."""


def debug_regression(
    loaded: LoadedCase,
    result: CaseResult,
    baseline: Baseline,
    history: SuiteHistory,
    options: Options,
    on_progress: Callable[[Progress], None],
) -> None:
    """Looks for the change that did it, and failing that for the step, within one budget."""
    scenario, meter = loaded.scenario, Meter(loaded.scenario.budget)
    if loaded.case not in scenario.cases:
        scenario = scenario.model_copy(update={"cases": [loaded.case, *scenario.cases]})
    try:
        options = replace(options, runs=[options.store.load(result.run or "")])
        setup = Setup(scenario, options, on_progress)
        with setup.runner:
            blame = find_change(setup, meter, result, baseline, history)
        result.add(" ".join(blame.notes))
        if blame.culprit:
            found = explained(setup, meter, blame.culprit, blame.notes)
        else:
            options = replace(options, passing=_passing_runs(loaded, result, history, options))
            found = _search_steps(scenario, options, on_progress, meter, blame)
            result.add(words.headline(found.cases[0]))
    except Exception as error:  # The night's results matter more than any one investigation.
        result.add(f"It was not investigated. {describe_error(error)}")
        return
    (case,) = found.cases
    _add_findings(result, case)
    # With no report it is tried again the next night, which only helps after an outage.
    is_over = isinstance(blame.stopped_by, OverBudget) or not (blame.stopped_by or case.problem)
    if found.report and is_over:
        result.report = os.path.relpath(found.report)


def _passing_runs(
    loaded: LoadedCase, result: CaseResult, history: SuiteHistory, options: Options
) -> list[Run]:
    passing: list[Run] = []
    for run_id in (history.last_passing_run(result.name), result.passing_run):
        with suppress(BadInput):  # It was pruned, or there is none.
            passing.append(options.store.load(run_id or ""))
    if loaded.pin and not passing:
        passing = [run for run in loaded.pin.runs() if run.status == "passed"]
        for run in passing:
            options.store.add(run)
    return passing


def _search_steps(
    scenario: Scenario,
    options: Options,
    on_progress: Callable[[Progress], None],
    meter: Meter,
    blame: CommitBlame,
) -> Investigation:
    """An ordinary investigation, on what the search of the commits left of the budget."""
    earlier, left = meter.spent, meter.left
    found = investigate(
        scenario.model_copy(update={"budget": left}), options, on_progress=on_progress
    )
    (case,) = found.cases
    case.notes[:0], found.budget = blame.notes, scenario.budget
    if isinstance(blame.stopped_by, OverBudget) and not case.experiments:
        case.problem = case.problem or "Nothing was left with which to search the run's steps."
    case.spent, found.spent = case.spent + earlier, found.spent + earlier
    Archive(options.store.home).save(found)
    write_investigation(found, options.store, Path(found.report or ""))
    return found


def _add_findings(result: CaseResult, case: CaseFindings) -> None:
    result.root_cause = case.root_cause
    result.cost += case.spent.cost
    if (fix := case.lasting_fix) and fix.change is None and fix.patch_file and fix.patch_folder:
        result.patch, result.patch_file = fix.patch, os.path.relpath(fix.patch_file)
        result.patch_folder = os.path.relpath(fix.patch_folder)
