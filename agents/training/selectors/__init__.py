"""Training a selector together with its predictor, as DIME, GDFS and CAE do."""
