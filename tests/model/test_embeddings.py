import asyncio

import numpy as np
import pytest

# Model-written pairs on one topic each.
PAIRS = [
    ("How do I bake sourdough bread?", "My loaf did not rise in the oven."),
    ("Undo my last git commit", "How do branches and merges work in version control?"),
    ("Will it rain tomorrow?", "The weather forecast says sunny and warm."),
    ("What is a SQL join?", "Add an index to speed up a database query."),
    ("I cannot fall asleep at night", "Tips for better sleep"),
    ("The quarterly invoice from Zyxtel is overdue", "Zyxtel sent another invoice"),
    ("Who wrote Hamlet?", "Hamlet is a tragedy by Shakespeare."),
    ("My dog keeps barking", "Training a puppy to be a calm dog"),
]


def embed(model, texts, dimensions=256):
    return asyncio.run(model.embed(texts, dimensions))


@pytest.mark.parametrize("dimensions", [1, 7, 1536])
def test_any_text_gets_a_unit_vector(model, dimensions):
    vectors = embed(model, ["", " ", "hello", "語" * 100_000, "<|end|>"], dimensions)
    assert (vectors.shape, vectors.dtype) == ((5, dimensions), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-6)


def test_fewer_dimensions_are_a_prefix(model):
    prefix = embed(model, ["hello"], 1536)[0, :64]
    assert embed(model, ["hello"], 64)[0] == pytest.approx(prefix / np.linalg.norm(prefix), abs=1e-6)


def test_a_vector_does_not_depend_on_the_batch(model):
    texts = [text for pair in PAIRS for text in pair]
    assert np.array_equal(embed(model, texts), np.vstack([embed(model, [text]) for text in texts]))


def test_texts_on_one_topic_are_nearest(model):
    questions, answers = (embed(model, texts) for texts in zip(*PAIRS, strict=True))
    assert (questions @ answers.T).argmax(axis=1).tolist() == list(range(len(PAIRS)))
