"""Sort documents by topic, from a sparse matrix of words. The documents are SciPy's docstrings."""

import inspect

import numpy as np
from scipy import linalg, signal, special
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import sparho

documents, topics = [], []
for topic, module in {"linear algebra": linalg, "signals": signal, "special functions": special}.items():
    for name in module.__all__:
        text = inspect.getdoc(getattr(module, name)) or ""
        documents.append(text.partition("Examples")[0])  # The examples import the module by name.
        topics.append(topic)
train, test, train_topics, test_topics = train_test_split(documents, topics, stratify=topics, random_state=0)

words = TfidfVectorizer(stop_words="english", min_df=3, token_pattern=r"\b[a-z]{3,}\b")
model = sparho.LogisticRegressionHO(class_weight="balanced")
pipeline = make_pipeline(words, model).fit(train, train_topics)

vocabulary = words.get_feature_names_out()
print(f"{model.coef_.any(axis=0).sum()} of {len(vocabulary)} words kept, at alpha = {model.alpha_:.2g}")
for topic, coef in zip(model.classes_, model.coef_, strict=True):
    print(f"{topic}:", *vocabulary[np.argsort(-coef)[:5]])
print(f"Accuracy on held-out documents: {pipeline.score(test, test_topics):.2f}")
