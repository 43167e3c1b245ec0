"""The papers' experiments and the leaderboard.

Each is one module with ``runs(quick)``, which lays out its jobs, and ``figure(rows)`` and ``table(rows)``, which read
nothing but their result rows. The first line of its docstring describes it.
"""
