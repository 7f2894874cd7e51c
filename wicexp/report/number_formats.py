"""A task's scores, as tables and plots show them."""

from wicexp.report.systems import System
from wicexp.report.table import Number
from wicexp.results.records import TaskInfo


def metric_name(info: TaskInfo) -> str:
    """Return the printed name of a task's main metric, as in `accuracy in %`."""
    name = info.metric.replace("_", "-")
    return f"{name} in %" if info.in_percent else name


def metric_number(
    info: TaskInfo, value: float, interval: tuple[float, float] | None = None, sd: float | None = None
) -> Number:
    """Return a stored value of the task's main metric in the scale and with the digits that it is shown in."""
    scale = 100 if info.in_percent else 1
    style = ".1f" if info.in_percent or abs(value) >= 10 else ".3f"
    scaled_interval = (scale * interval[0], scale * interval[1]) if interval else None
    return Number(scale * value, style, scaled_interval, sd=None if sd is None else scale * sd)


def system_score(system: System, split: str) -> Number | None:
    """Return a system's mean on a split with its interval and its standard deviation, if it was scored there."""
    if not system.seed_scores(split):
        return None
    return metric_number(system.info, system.mean(split), system.interval(split), system.sd(split))


def integer(value: int | None) -> Number | None:
    """Return a count or a seed as a table's cell."""
    return None if value is None else Number(value, "d")
