"""From files and DataFrames to a task. Most of these modules import pandas, so `acqenv` loads them only when needed.

`reader` turns a file into a `table` of untyped `cells`, as a DataFrame also becomes. `learning` finds how each column
is written, and `values` reads any cell by that, in training and ever after. `preparation` ties these into a task.
"""
