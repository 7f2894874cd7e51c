"""`wicexp dashboard`: build the ablation workspace in a W&B project."""

import argparse
import os

from wicexp.components.extras import require_extra


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    options = _parser().parse_args(arguments)
    require_extra("dashboard", "wicexp dashboard")
    from wicexp.report.tracking import dashboard  # Imported late, so that --help need not load W&B.
    from wicexp.report.tracking.dashboard_layout import layout_for

    layout = layout_for(options.group, options.metric)
    if options.dry_run:
        workspace = dashboard.workspace(options.entity or "", options.project, layout)
        print(dashboard.as_json(workspace))
    else:
        url = dashboard.save(options.entity, options.project, layout)
        print(f"The dashboard is at {url}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("wicexp dashboard", description="Save a W&B workspace that shows the ablations.")
    parser.add_argument(
        "--project", default=os.environ.get("WANDB_PROJECT", "wicexp"), help="the W&B project (default: %(default)s)"
    )
    parser.add_argument(
        "--entity", default=os.environ.get("WANDB_ENTITY"), help="the W&B user or team (default: your W&B account)"
    )
    parser.add_argument("--group", metavar="SWEEP", help="show only this sweep: its folder, or its name in runs/")
    parser.add_argument("--metric", help="show only the tasks with this main metric")
    parser.add_argument("--dry-run", action="store_true", help="print the workspace as JSON, and contact nothing")
    return parser
