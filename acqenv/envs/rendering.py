"""Draw an episode: what was bought, and the belief so far. Nothing hidden is shown."""

from __future__ import annotations

from typing import Any

import numpy as np

from acqenv.checks import printable
from acqenv.envs.episodes import Episodes
from acqenv.episode.summary import cut, findings, likeliest, show
from acqenv.fonts import make_legible
from acqenv.problem.picture import draw_seen

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}
_MOST_CLASSES = 8
_MOST_LINES = 14


def render(episodes: Episodes, lane: int, mode: str) -> str | np.ndarray:
    """One lane's episode as text, or as an RGB image of 400 by 720 pixels."""
    task, state = episodes.task, episodes.state
    prediction = episodes.belief.predictions()[lane]
    title = f"{printable(task.name)}: spent {show(float(state.spent[lane]))}"
    if state.micro_budget[lane] < task.prices.micro_total:
        title += f" of {show(float(state.budget[lane]))}"
    title += " (ended)" if state.done[lane] else ""
    first = 0 if task.prices.known.any() else 1
    lines = [
        f"{number}. {finding}" if number else str(finding)
        for number, finding in enumerate(findings(task.schema, state, lane), first)
    ] or ["nothing bought yet"]
    if task.target.n_classes:
        bars = likeliest(task.target, prediction, _MOST_CLASSES)
        belief = ", ".join(f"{label} ({probability:.0%})" for label, probability in bars[:3])
    else:
        belief = show(float(task.target.decode(prediction)))
        bars = [(belief, float(prediction))]
    if mode == "ansi":
        return "\n".join(
            [title, *(f"  {line}" for line in lines), f"belief about {printable(task.target.name)}: {belief}", ""]
        )
    return _image(episodes, lane, title, lines, bars)


def _image(episodes: Episodes, lane: int, title: str, lines: list[str], bars: list[tuple[str, float]]) -> np.ndarray:
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    target = episodes.task.target
    if len(lines) > _MOST_LINES:
        lines = [f"({len(lines) - _MOST_LINES + 1} earlier)", *lines[1 - _MOST_LINES :]]
    with rc_context({"text.parse_math": False}):  # a "$" in a user's name is not the start of a formula
        figure = Figure(figsize=(7.2, 4), dpi=100)
        canvas = FigureCanvasAgg(figure)
        figure.text(0.03, 0.92, cut(title, 70), fontsize=12, weight="bold")
        if (picture := episodes.task.picture) is None:
            figure.text(0.03, 0.85, "\n".join(cut(line, 42) for line in lines), va="top", linespacing=1.45)
        else:
            ink = picture.ink(episodes.task.schema, episodes.state.values[lane], episodes.state.observed[lane])
            draw_seen(figure.add_axes((0.03, 0.05, 0.44, 0.8)), ink)
        axes = figure.add_axes((0.66, 0.12, 0.3, 0.68))
        axes.set_title(cut(f"belief about {printable(target.name)}", 30), fontsize=10)
        axes.barh(range(len(bars)), [length for _, length in bars], color="#2b6cb0")
        axes.set_yticks(range(len(bars)), [cut(label, 14) for label, _ in bars])
        axes.set(xlim=(0, 1), ylim=(max(len(bars), 4) - 0.5, -0.5))
        ticks = np.array([0, 0.5, 1])
        labels = ["0%", "50%", "100%"] if target.n_classes else [show(float(end)) for end in target.decode(ticks)]
        axes.set_xticks(ticks, labels)
        axes.spines[["top", "right"]].set_visible(False)
        make_legible(figure)
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
