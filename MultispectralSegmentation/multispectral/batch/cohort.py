"""A whole cohort, from the sheet to the report."""

from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import as_completed
from pathlib import Path

from ..base.progress import Progress
from ..base.tables import Table
from ..io.spreadsheet import write_csv
from .cases import Case, read_cases
from .executors import Submit, dask_cluster, local_processes
from .jobs import Job
from .outcomes import Outcome, judge, results_table
from .records import Record, read_record, write_record
from .report import write_report
from .run import run_case
from .session import Session

SOME_FAILED = 1


def run_batch(job: Job, arguments: Namespace, session: Session) -> None:
    sheet, folder = Path(arguments.cases), Path(arguments.output)
    results, report, own_record = folder / "results.csv", folder / "report.html", folder / "batch.json"
    if earlier := read_record(own_record):
        session.guard.replaceable = earlier.untouched(folder) | {own_record}
    for path in (results, report, own_record):
        session.guard.check_file(path)
    cases = read_cases(sheet, job, folder)

    workers = min(arguments.workers, len(cases))
    with dask_cluster(arguments.scheduler) if arguments.scheduler else local_processes(workers) as submit:
        records, current = zip(*_run_cases(cases, submit, session.progress), strict=True)

    outcomes = judge(cases, records)
    write_csv(results_table(outcomes), results)
    write_report(outcomes, f"{sheet.name}: {job.name}", report)
    options = [*arguments.further, *([f"--result={arguments.result}"] if arguments.result else [])]
    write_record(own_record, job=job.name, arguments={"cases": str(sheet), "options": options})
    _summarise(outcomes, sum(current), session)
    session.say(f"Table:  {results}")
    session.say(f"Report: {report}")


def _run_cases(cases: Sequence[Case], submit: Submit, progress: Progress) -> list[tuple[Record, bool]]:
    futures = [submit(run_case, case) for case in cases]
    for count, _ in enumerate(as_completed(futures), 1):
        progress(count / len(cases), f"{count} of {len(cases)} cases")
    lost = "the process that ran it ended, perhaps for lack of memory. Try fewer workers"
    return [
        (Record(error=f"{lost} ({type(error).__name__})."), False)
        if (error := future.exception())
        else future.result()
        for future in futures
    ]


def _summarise(outcomes: Sequence[Outcome], current: int, session: Session) -> None:
    failed = [outcome for outcome in outcomes if outcome.record.error]
    rows = [(outcome.case.name, outcome.status, len(outcome.flags)) for outcome in outcomes]
    session.report(
        [Table("Cases", ("Case", "Status", "Flags"), rows)],
        [f"{outcome.case.name} failed: {outcome.record.error}" for outcome in failed],
    )
    if notes := outcomes[0].case.notes:
        session.say(f"Columns that were only copied to the table: {', '.join(notes)}.")
    session.say(f"{len(outcomes) - current - len(failed)} done, {current} up to date, {len(failed)} failed.")
    session.status = SOME_FAILED if failed else 0
