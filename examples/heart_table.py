"""Write the Cleveland heart disease table as heart.csv, for docs/tutorial.md.

The data is by Janosi, Steinbrunn, Pfisterer and Detrano (UCI Machine Learning Repository, CC BY 4.0).
"""

from acqenv.datasets.medical import HEART

names = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal disease".split()
labels = {
    "sex": {0: "female", 1: "male"},
    "cp": {1: "typical angina", 2: "atypical angina", 3: "non-anginal", 4: "asymptomatic"},
    "fbs": {0: "no", 1: "yes"},
    "restecg": {0: "normal", 1: "ST-T abnormality", 2: "hypertrophy"},
    "exang": {0: "no", 1: "yes"},
    "slope": {1: "up", 2: "flat", 3: "down"},
    "thal": {3: "normal", 6: "fixed defect", 7: "reversible defect"},
    "disease": {0: "absent", 1: "present", 2: "present", 3: "present", 4: "present"},
}
frame = HEART.read(names=names)
frame.assign(**{name: frame[name].map(words) for name, words in labels.items()}).to_csv("heart.csv", index=False)
print(f"Wrote {len(frame)} rows to heart.csv")
