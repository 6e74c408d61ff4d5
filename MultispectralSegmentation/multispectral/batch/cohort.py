"""A whole cohort, from the sheet to the report."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from pathlib import Path

from ..base.errors import InputError
from ..base.tables import Table
from ..io.atomic import all_or_nothing
from ..io.spreadsheet import write_csv
from .cases import Case, read_cases
from .cluster import dask_cluster
from .executors import local_processes
from .jobs import Job
from .lock import only_batch_in
from .outcomes import Outcome, judge, results_table
from .places import readable
from .records import Record, read_record, write_record
from .report import write_report
from .run import finished_record, run_case
from .session import Session

SOME_FAILED = 1


def run_batch(job: Job, arguments: Namespace, session: Session) -> None:
    # The inner block puts the table in place while the folder is still ours.
    with only_batch_in(Path(arguments.output)), all_or_nothing(session.guard.check_file):
        _run_alone(job, arguments, session)


def _run_alone(job: Job, arguments: Namespace, session: Session) -> None:
    sheet, folder = Path(arguments.cases), Path(arguments.output)
    results, report, own_record = folder / "results.csv", folder / "report.html", folder / "batch.json"
    if earlier := read_record(own_record):
        session.guard.replaceable = earlier.untouched(folder) | {own_record}
    for path in (results, report, own_record):
        session.guard.check_file(path)
    cases = read_cases(sheet, job, folder)

    address, workers = arguments.scheduler, min(arguments.workers, len(cases))
    with dask_cluster(address, folder) if address else local_processes(workers) as submit:
        futures = [submit(run_case, case) for case in cases]
        for count, _ in enumerate(as_completed(futures), 1):
            session.progress(count / len(cases), f"{count} of {len(cases)} cases")
    records, current = zip(*map(_result, cases, futures), strict=True)

    outcomes = judge(cases, records)
    write_csv(results_table(outcomes), results)
    write_report(outcomes, f"{readable(sheet.name)}: {job.name}", report)
    options = [*arguments.further, *([f"--result={arguments.result}"] if arguments.result else [])]
    given = {"cases": sheet.name, "options": list(map(cases[0].to_share, options))}
    write_record(own_record, job=job.name, arguments=given)
    _summarise(outcomes, sum(current), session)
    session.say(f"Table:  {results}")
    session.say(f"Report: {report}")


def _result(case: Case, future: Future) -> tuple[Record, bool]:
    if (error := future.exception()) is None:
        return future.result()
    lost = "the process that ran it ended, perhaps for lack of memory. Try fewer workers"
    cause = str(error) if isinstance(error, InputError) else f"{lost} ({type(error).__name__})."
    return finished_record(case) or Record(error=cause), False


def _summarise(outcomes: Sequence[Outcome], current: int, session: Session) -> None:
    failed = defaultdict(list)
    for outcome in outcomes:
        if outcome.record.error:
            failed[readable(outcome.record.error)].append(outcome.case.name)
    rows = [(outcome.case.name, outcome.status, len(outcome.flags)) for outcome in outcomes]
    session.report(
        [Table("Cases", ("Case", "Status", "Flags"), rows)],
        [f"{', '.join(names)} failed: {error}" for error, names in failed.items()],
    )
    if notes := outcomes[0].case.notes:
        session.say(f"Columns that were only copied to the table: {', '.join(notes)}.")
    count = sum(map(len, failed.values()))
    session.say(f"{len(outcomes) - current - count} done, {current} up to date, {count} failed.")
    session.status = SOME_FAILED if failed else 0
