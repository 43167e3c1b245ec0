"""From files and DataFrames to a task. These modules import pandas, so `acqenv` loads them only when needed.

A file becomes rows of cells (`text`, `arff`, `workbook`), then named columns (`grid`), then typed columns (`cells`),
which `reader` ties together. `screening` and `preparation` turn any DataFrame into a schema and encoded rows.
"""
