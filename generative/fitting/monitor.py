"""Progress bars and TensorBoard logs for the stages of a training run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

_SCREEN = Lock()


@dataclass(frozen=True)
class Monitor:
    """Where training reports to.

    Attributes
    ----------
    progress : bool
        Show a bar per stage on stderr.
    log_dir : path, optional
        Write TensorBoard events here, one subfolder per stage.

    Examples
    --------
    >>> with Monitor().stage("fitting", total=10) as log:
    ...     log(1, loss=0.5)
    """

    progress: bool = False
    log_dir: str | Path | None = None

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Callable[..., None]]:
        """Yield ``log(step, **scalars)`` for one stage of up to `total` steps. The bar shows the last scalar."""
        with ExitStack() as stack:
            bar = writer = None
            if self.progress and _SCREEN.acquire(blocking=False):  # of stages that run side by side, one is shown
                stack.callback(_SCREEN.release)
                from rich import progress
                from rich.console import Console

                bar = progress.Progress(
                    progress.TextColumn("{task.description:<12}"),
                    progress.BarColumn(bar_width=24),
                    progress.TaskProgressColumn(),
                    progress.TimeElapsedColumn(),
                    progress.TextColumn("{task.fields[note]}"),
                    console=Console(stderr=True),
                    auto_refresh=False,
                    redirect_stdout=False,
                )
                task = stack.enter_context(bar).add_task(name, total=total, note="")
            if self.log_dir is not None:
                from torch.utils.tensorboard import SummaryWriter

                writer = stack.enter_context(SummaryWriter(str(Path(self.log_dir, _slug(name)))))

            def log(step: int, **scalars: float) -> None:
                if writer is not None:
                    for key, value in scalars.items():
                        writer.add_scalar(f"{_slug(name)}/{key}", value, step)
                if bar is not None:
                    notes = [f"{key.replace('_', ' ')} {value:.3f}" for key, value in scalars.items()]
                    bar.update(task, completed=step, refresh=True, note=notes[-1] if notes else "")

            yield log
            if bar is not None:
                bar.update(task, completed=total, refresh=True)


def _slug(name: str) -> str:
    return name.lower().replace(" ", "_")
