"""One module per job, each with `run(data: Path, quick: bool) -> Iterator[Ratio]`."""
