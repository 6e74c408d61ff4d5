"""Run one command on every case of a CSV file, and write one table and one report.

Each row is a case. The headings are: case; a role such as t1 or flair, or "image NAME"; reference, for
labels to compare with; and any of the command's arguments, such as mask, training or seed. Paths are
relative to the CSV file. Options that batch does not know go to the command, for every case.

Run it again to resume: only cases that failed, or whose inputs or settings changed, are redone.
The exit status is 1 if a case failed.

examples:
  multispectral batch cases.csv -o results --job cluster --classes 3
  multispectral batch cases.csv -o results --job classify --load-classes tissues.json
"""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

from ...base.errors import InputError
from ...batch.jobs import JOBS, Job
from ...batch.session import Session
from ...io.guard import Input
from ..arguments import add_output
from ..parser import command_parser

# Each case uses several threads and may take gigabytes.
_MOST_DEFAULT_WORKERS = 4


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cases", type=Input, metavar="CASES.csv", help="the table of cases")
    add_output(parser, "FOLDER", "for results.csv, report.html and a folder for each case", kind="folder")
    parser.add_argument(
        "--job",
        choices=JOBS,
        default="cluster",
        metavar="COMMAND",
        help=f"{', '.join(JOBS)} (default cluster)",
    )
    parser.add_argument(
        "--result", metavar="NAME", help="the name, and so the format, of each case's result: labels.nii.gz"
    )
    parser.add_argument(
        "--workers",
        type=_count,
        default=min(os.cpu_count() or 1, _MOST_DEFAULT_WORKERS),
        metavar="N",
        help=f"cases to run at once (default: one for each core, up to {_MOST_DEFAULT_WORKERS})",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    parser.set_defaults(further=[])


def run(arguments: Namespace, session: Session) -> None:
    from ...batch.cohort import run_batch

    if arguments.further and not (word := arguments.further[0]).startswith("-"):
        raise InputError(f"{word!r} is not an option. Name the command with --job, and files in the sheet.")
    job = cohort_job(
        arguments.job, [*arguments.further, *([f"--output={arguments.result}"] if arguments.result else [])]
    )
    job.shared.force = arguments.force
    run_batch(job, arguments, session)


def cohort_job(name: str, options: Sequence[str]) -> Job:
    """A command with the options that are the same for every case."""
    parser = command_parser(name, for_cohort=True)
    return Job(name, parser.parameters, parser.parse(options))


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number from 1, not {text!r}")
    return int(text)
