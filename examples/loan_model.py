"""Stand in for a lender's validated model: fit a pipeline to loans.csv, and pickle it as scorecard.pkl."""

import pickle
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

loans = pd.read_csv("loans.csv")
numbers = ["amount", "income", "bureau score", "bank statements"]
columns = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), ["employer check"]))
pipeline = make_pipeline(columns, LogisticRegression()).fit(loans.drop(columns="outcome"), loans["outcome"])
Path("scorecard.pkl").write_bytes(pickle.dumps(pipeline))
print("Wrote scorecard.pkl")
