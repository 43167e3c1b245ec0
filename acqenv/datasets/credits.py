"""Who made each real task's data, and under which licence it is published."""

_CC_BY = "CC BY 4.0"
_WITH_SKLEARN = "ships with scikit-learn"

#: By task: the source and the licence. A task that is not here is synthetic.
CREDITS: dict[str, tuple[str, str]] = {
    "BreastCancer": ("Wolberg, Street and Mangasarian", _WITH_SKLEARN),
    "Diabetes": ("Efron et al. 2004", _WITH_SKLEARN),
    "Digits": ("Alpaydin 1998", _WITH_SKLEARN),
    "Boston": ("Harrison and Rubinfeld 1978", "none found"),
    "Energy": ("Tsanas and Xifara 2012", _CC_BY),
    "Heart": ("Janosi et al.", _CC_BY),
    "Thyroid": ("Quinlan", _CC_BY),
    "Hepatitis": ("Gong 1988", _CC_BY),
    "Liver": ("UCI Liver Disorders", _CC_BY),
    "Spambase": ("Hopkins et al. 1999", _CC_BY),
    "Actg175": ("Hammer et al. 1996", "see its UCI page"),
    "Bank": ("Moro, Rita and Cortez 2014", _CC_BY),
    "PhysioNet": ("Silva et al. 2012, as AFABench tabulates it", "ODC-By 1.0"),
    "Letter": ("Slate 1991", _CC_BY),
    "Splice": ("Towell, Noordewier and Shavlik 1991", _CC_BY),
    **dict.fromkeys(("California", "California4"), ("Pace and Barry 1997", "none found")),
    **dict.fromkeys(("Fashion20", "Fashion", "FashionPatches"), ("Xiao, Rasul and Vollgraf 2017", "MIT")),
}
