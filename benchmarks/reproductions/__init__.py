"""The papers' experiments and the leaderboard.

Each is one module with ``runs(quick)``, which lays out its jobs, and ``figure(rows)`` and ``table(rows)``, which read
nothing but their result rows. ``table`` gives a list of lines, or several such lists by title. The first line of the
module's docstring describes it.
"""
