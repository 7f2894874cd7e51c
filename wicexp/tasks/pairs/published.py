"""Published figures, to set beside our own."""

PAPER = {
    ("predictor", "weighted"): (67.4, 61.2),
    ("predictor", "dot"): (60.2, 59.1),
    ("predictor", "cosine"): (60.5, 59.1),
    ("hidden", "cosine"): (55.2, 54.9),
    ("hidden", "weighted"): (54.1, 53.1),
}
"""WiC dev and test accuracy in Table 1 of Ansell, Bravo-Marquez and Pfahringer (2019)."""
