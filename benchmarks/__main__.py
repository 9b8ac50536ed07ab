"""Run the jobs, print their ratios, and with `--publish` rewrite the figures in `docs/performance.md`."""

from __future__ import annotations

import importlib
import json
import os
import pkgutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import click

from benchmarks import jobs, publish
from benchmarks.harness import Ratio

JOBS = [module.name for module in pkgutil.iter_modules(jobs.__path__)]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"], "1")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(JOBS))
@click.option("--quick", is_flag=True, help="Small cases, to see that everything runs.")
@click.option("--publish", "publishing", is_flag=True, help="Rewrite these jobs' figures in the docs.")
@click.option("--here", is_flag=True, hidden=True)
def main(data: Path, names: tuple[str, ...], quick: bool, publishing: bool, here: bool) -> None:
    """DATA is a folder with adult.csv, german.csv, compas.csv, law.csv and taiwan.csv."""
    if here:
        for ratio in importlib.import_module(f"benchmarks.jobs.{names[0]}").run(data, quick):
            print("RATIO", json.dumps(asdict(ratio)), flush=True)
        return
    # Whole processes, ours and the peers', start from cached bytecode, as they do after `pip install`.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in names or JOBS:
        # A process per job, so that none inherits another's memory, caches or threads.
        command = [sys.executable, "-m", "benchmarks", str(data), name, "--here", *["--quick"] * quick]
        ratios = []
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | ONE_THREAD) as process:
            for line in process.stdout or ():
                if line.startswith("RATIO "):
                    ratios.append(Ratio(**json.loads(line.removeprefix("RATIO "))))
                    print(publish.row(ratios[-1]), flush=True)
        if process.returncode:
            raise click.ClickException(f"the job {name} failed")
        if publishing and not quick:
            publish.rewrite(name, ratios)


if __name__ == "__main__":
    main()
