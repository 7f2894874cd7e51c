"""What the report's words mean. The page shows each definition under a table that uses the word."""

import re

from wicexp.report.table import NumberedName, Table

_TERMS = {
    "dev": "The split on which systems are selected. The selected system's score there is a little optimistic.",
    "test": "The split that selects nothing, so its score is the one to quote.",
    "selected in each fold": "Nested cross-validation. For each fold, the state, the similarity and C are selected "
    "and fitted on the other folds alone.",
    "train, by folds": "Cross-validation on the training split, with all the pairs of a lemma in one fold.",
    "95% intervals": "They cover the choice of items, and not the training seed.",
    "accuracy": "The share of items that got the right answer.",
    "spearman": "The rank correlation between a system's scores and people's ratings, from -1 to 1.",
    "f1": "The harmonic mean of precision and recall. Where every item gets an answer, it is the share of right ones.",
    "gap": "Generalised average precision: how near the top a system ranks the substitutes that most people gave.",
    "f1 not first": "F1 on the items whose right sense is not WordNet's first.",
    "pair spearman": "The rank correlation with people's judgements of single pairs of uses.",
    "pairwise": "The mean distance between a use from one period and a use from the other.",
    "prototypes": "The distance between the two periods' mean vectors.",
    "clusters": "The Jensen-Shannon distance between the two periods' shares of the clusters of all uses.",
    "first sense": "A baseline without a model: always the sense that WordNet lists first.",
    "no context": "A baseline: the encoder's vectors of the words read alone.",
    "word forms": "A baseline without a model: how far the shares of the word's forms have moved.",
    "words/s": "The words that the encoder reads in a second, on the machine that ran it.",
    "state": "Which of the encoder's vectors stands for the target word.",
    "predictor": "The state from which the model predicts the word. It sees the context, and not the word itself.",
    "hidden": "The state after the model has read the word, in its context.",
    "layer": "The output of that layer at the word. Layer 0 is the word alone, without its context.",
    "expected": "What a biLM's softmax reads to predict the word.",
    "context": "The sum of the vectors of the sentence's other words, in which common words count little.",
    "average": "The mean of the vectors of all the sentence's words.",
    "mix": "A learned weighted sum of the encoder's layers, under a convolutional classifier.",
    "similarity": "How the target word's two vectors become one score. Where the answer is yes or no, a threshold is "
    "fitted for it on the training split.",
    "cosine": "The cosine of the angle between the two vectors.",
    "dot": "The two vectors' dot product.",
    "weighted": "Logistic regression on the two vectors' elementwise product, so that each dimension has a weight.",
    "best": "Logistic regression on several similarities of several states.",
    "C": "The inverse strength of the regression's L2 penalty. A smaller C regularises more.",
    "untrained": "A baseline: the same network, with the random weights that its training started from.",
    "word vectors": "A baseline: the mean of the sentence's word vectors, which ignores their order and the target.",
    "word overlap": "A baseline without a model: the share of the two contexts' words that occur in both.",
    "majority class": "A baseline without a model: always the commoner label of the training split.",
    "tf-idf": "A baseline without an encoder: logistic regression on the weighted counts of words and word pairs.",
    "A minus B": "System A's score minus system B's on the same items, with its 95% interval.",
    "p": "How often a gap at least this large would arise if the two systems were equally good.",
    "corrected p": "The same, raised by Holm's method to allow for the number of comparisons in the table.",
    "within noise": "These items cannot tell the two systems apart. That does not show them to be equal.",
    "word form": "Whether the target word is spelled alike in both sentences.",
    "target word": "Whether the word that is asked about is in the model's vocabulary.",
    "lemma in train": "Whether the training split has a pair for the same word.",
    "mean length": "The two sentences' mean number of words.",
    "weights and buffers": "The number of values in the model's folder, without a classifier on top. It includes "
    "frozen weights and buffers such as BatchNorm's statistics, which training does not count as parameters.",
    "learning rate": "The optimiser's learning rate, before any warm-up or decay.",
    "tokens read": "The words and punctuation marks that training saw, counting each time that it saw them.",
    "pseudo-perplexity": "The exponential of the mean loss in predicting each word from both of its sides. Lower is "
    "better, and it cannot be compared with a perplexity.",
    "perplexity": "The exponential of the mean loss in predicting each word from one side. Lower is better.",
    "valid": "The part of the training corpus that was held out.",
}


def new_definitions(table: Table, defined: set[str]) -> dict[str, str]:
    """Return the meanings of the table's terms that are not yet in `defined`, and add those terms to it."""
    texts = [table.title.rpartition(": ")[2]]  # What comes before the colon is the task's title.
    texts += [table.heading(index) for index in range(len(table.columns))]
    cells = [cell for row in table.rows for cell in row]
    texts += [str(cell) for cell in cells if isinstance(cell, str | NumberedName)]
    text = "\n".join(texts)
    definitions = {}
    for term, meaning in _TERMS.items():
        # A term counts as a whole word, which may have a number after it, as layer2 does.
        if term not in defined and re.search(rf"(?<![\w-]){re.escape(term)}\d*(?![\w-])", text):
            definitions[term] = meaning
    defined.update(definitions)
    return definitions
