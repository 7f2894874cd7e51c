"""What the commands train, evaluate and sweep print when they end."""

from collections.abc import Callable

from wicexp.io.terminal import escape_control_characters
from wicexp.runs.job_groups import SomeJobsFailed
from wicexp.runs.job_results import Results


def show_results(job: Callable[[], Results | None]) -> None:
    """Run a job and print its tables. A sweep in which some jobs fail still shows the finished jobs."""
    try:
        results = job()
    except SomeJobsFailed as error:
        _print_results(error.results)
        raise
    _print_results(results)


def _print_results(results: Results | None) -> None:
    if results is None or not results.runs:
        return
    if results.had_finished:
        last_line = f"This run had already finished. It is saved in {results.run_dir}"
    else:
        last_line = f"Saved in {results.run_dir}"
    if results.page:
        last_line += f". The report is {results.page}"
    print(escape_control_characters(f"\n{results}\n\n{last_line}"), flush=True)
