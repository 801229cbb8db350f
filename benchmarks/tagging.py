"""SequenceTagger beside python-crfsuite on English PUD, from feature strings, with the same objective.

A fit's gap is how far crfsuite's objective is above ours, relatively. A prediction's is the share of words
tagged differently. `--quality` prints accuracies and objectives in place of times.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pycrfsuite
from harness import OURS, Race, main

import foldwise as fw

FILE = Path(__file__).resolve().parents[2] / "shared/data/sequences/english_pud_tags.tsv"
FOLDER = tempfile.TemporaryDirectory()
MODEL = f"{FOLDER.name}/model"
ALPHA = 0.1


def features(words):
    around = ["<s>", *(word.lower() for word in words), "</s>"]
    return [
        [
            "bias",
            f"word={around[at + 1]}",
            f"end2={word[-2:]}",
            f"end3={word[-3:]}",
            f"title={word.istitle()}",
            f"digits={word.isdigit()}",
            f"before={around[at]}",
            f"after={around[at + 2]}",
        ]
        for at, word in enumerate(words)
    ]


def corpus(copies=1):
    """Training and test sentences. Later copies respell a third of the words, so the vocabulary grows too."""
    blocks = FILE.read_text(encoding="utf-8").strip().split("\n\n")
    sentences = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    rng, halves = np.random.default_rng(0), []
    for half in (sentences[:800], sentences[800:]):
        X = [
            features(
                [word[0] + f"{copy}" * (copy and rng.random() < 1 / 3) + word[1:] for word, _ in sentence]
            )
            for copy in range(copies)
            for sentence in half
        ]
        halves += [X, [[tag for _, tag in sentence] for sentence in half] * copies]
    return halves


def our_objective(X, y, **settings):
    return fw.SequenceTagger(alpha=ALPHA, **settings).fit(X, y).objective_


def their_objective(X, y, all_transitions=True, all_pairs=False):
    trainer = pycrfsuite.Trainer(verbose=False)
    trainer.set_params(
        {"c2": ALPHA, "feature.possible_transitions": all_transitions, "feature.possible_states": all_pairs}
    )
    for sentence, tags in zip(X, y, strict=True):
        trainer.append(sentence, tags)
    trainer.train(MODEL)
    return trainer.logparser.last_iteration["loss"]


def their_tagger():
    tagger = pycrfsuite.Tagger()
    tagger.open(MODEL)
    return tagger


def disagreement(first, second):
    return np.mean(np.concatenate(first) != np.concatenate(second))


def fitting(copies, count=None, **settings):
    X, y = (half[:count] for half in corpus(copies)[:2])
    contenders = {OURS: our_objective, "crfsuite": their_objective}
    return Race(
        {name: partial(fit, X, y, **settings) for name, fit in contenders.items()},
        lambda ours, theirs: theirs / ours - 1,
    )


def predicting(copies, count=None):
    X, y, new, _ = corpus(copies)
    their_objective(X, y)
    ours, theirs, new = fw.SequenceTagger(alpha=ALPHA).fit(X, y), their_tagger(), new[:count]
    return Race(
        {OURS: lambda: ours.predict(new), "crfsuite": lambda: list(map(theirs.tag, new))}, disagreement
    )


def quality():
    X, y, new, truth = corpus()
    print("| Model | Accuracy | Objective |\n|---|---|---|")
    for settings in ({}, {"all_pairs": True}):
        ours = fw.SequenceTagger(alpha=ALPHA, **settings).fit(X, y)
        print(f"| {OURS} {settings} | {ours.score(new, truth):.2%} | {ours.objective_:.4f} |")
    for settings in ({}, {"all_pairs": True}, {"all_transitions": False}):
        objective = their_objective(X, y, **settings)
        accuracy = 1 - disagreement(list(map(their_tagger().tag, new)), truth)
        print(f"| crfsuite {settings} | {accuracy:.2%} | {objective:.4f} |")


CASES = {
    "fit, 800 sentences": partial(fitting, 1),
    "fit, 800 sentences, all pairs": partial(fitting, 1, all_pairs=True),
    "fit, 10 sentences": partial(fitting, 1, 10),
    "fit, ten times": partial(fitting, 10),
    "predict, 200 sentences": partial(predicting, 1),
    "predict, 1 sentence": partial(predicting, 1, 1),
    "predict, ten times": partial(predicting, 10),
}

if __name__ == "__main__":
    quality() if "--quality" in sys.argv else main(CASES)
