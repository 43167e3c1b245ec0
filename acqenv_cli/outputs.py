"""What commands write, and the check that none of it replaces anything that is needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agents import Acquirer, CrossValidation
    from benchmarks.report.comparison import Comparison

_ROW_FILES = {"each test row": "results.csv", "each row, by fold": "folds.csv"}
_PAGE_TITLES = ("report", "flowchart", "tests by class")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Any], *, model: Path | None = None) -> None:
    """Raise if an output is one of the `inputs` that are paths, or a part of any saved model but `model`."""
    from agents.storage.folder import is_part

    given = [Path(one).expanduser() for one in inputs if isinstance(one, str | Path)]
    for output in outputs:
        real = output.expanduser().resolve()
        if real.exists() and any(path.exists() and real.samefile(path) for path in given):
            raise ValueError(f"{output} is an input, which would be lost. Choose another place for the output.")
        if is_part(real) and (model is None or real.parent != model.resolve()):
            raise ValueError(f"{output} is a part of a saved model, which would be lost. Choose another file.")


@dataclass(frozen=True)
class TrainingOutputs:
    """``acqenv train`` writes the model and its pages into `folder`, and all about single rows into `results`."""

    folder: Path
    results: Path

    @classmethod
    def claimed(cls, folder: Path, results: Path | None, inputs: Iterable[Any]) -> TrainingOutputs:
        """Raise now if writing would do harm later."""
        from agents.storage import folder as storage

        whole = folder if folder.name not in ("", "..") else folder.resolve()
        own = cls(folder, results or whole.with_name(f"{whole.name}-results"))
        if own.results.resolve().is_relative_to(folder.resolve()):
            raise ValueError("--results must be outside the model's folder, which holds nothing about single rows.")
        if own.results.is_file():
            raise FileExistsError(f"{own.results} is a file. Choose another folder with --results.")
        replaced = [*own._row_files(), *(folder / name for name in (storage.MANIFEST, *storage.PAGES))]
        check_outputs(replaced, inputs, model=folder)
        storage.check_destination(folder)
        for path in filter(Path.exists, own._row_files()):
            with path.open("rb") as file:
                if b"truth,prediction," not in file.readline(2**16):
                    raise FileExistsError(f"{path} is not from acqenv train, and would be lost. Move it away.")
        return own

    def save(self, model: Acquirer) -> str:
        """Save the model, once what describes an earlier one is gone. Return its checksum."""
        from agents.serving import manifest

        for path in self._row_files():
            path.unlink(missing_ok=True)
        return manifest.write(model, self.folder)

    def describe(
        self, checksum: str, found: Comparison, by: Sequence[str], folds: CrossValidation | None
    ) -> dict[str, Path]:
        """Write the tables and the pages that apply. Return the files by what each is called."""
        from acqenv.tables.writing import as_csv
        from agents.serving.tables.results import results_table
        from agents.storage import folder as storage
        from benchmarks import render_protocol
        from benchmarks.report import page, plots
        from benchmarks.report.comparison import POLICY

        paths = {title: self.folder / name for title, name in zip(_PAGE_TITLES, storage.PAGES, strict=True)}
        paths |= {title: self.results / name for title, name in _ROW_FILES.items()}
        try:
            model, task, result = found.model, found.task, found.played[POLICY].result
            if folds is None:
                tables = {"each test row": as_csv(results_table(model, found.recorded, result).reset_index())}
            else:
                first = folds.rows[folds.rows["fold"] <= len(folds.folds) * folds.scores["n_rows"] // len(folds.rows)]
                tables = {"each test row": as_csv(first.drop(columns="fold").reset_index())}
                tables["each row, by fold"] = as_csv(folds.rows.reset_index())
            storage.attach(self.folder, checksum, {paths[title]: content for title, content in tables.items()})
            if task.picture:
                by_class = plots.purchases_in_pictures(task, result)
            else:
                by_class = plots.purchases_by_class(task, result, found.played[POLICY].repeats)
            pages = {"tests by class": plots.to_png(by_class)}
            pages |= {"flowchart": render_protocol(model).encode()} if model.agent == "protocol" else {}
            pages["report"] = page.page_of(found, by, single_rows=False).encode()
            storage.attach(self.folder, checksum, {paths[title]: content for title, content in pages.items()})
        except Exception as error:
            raise OSError(f"The model was saved in {self.folder}, but its report failed: {error}") from error
        return {title: path for title, path in paths.items() if title in tables | pages}

    def _row_files(self) -> list[Path]:
        """Up to format 2 they lay in the model's folder."""
        from agents.storage.folder import header

        is_older = header(self.folder).get("format_version", 3) < 3
        return [place / name for place in (self.results, *[self.folder] * is_older) for name in _ROW_FILES.values()]
