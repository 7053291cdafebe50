"""Prints a digest of many replies, their logprobs and some embeddings."""

import asyncio
from hashlib import sha256

from mockmodel.model import load_model
from tests.model.helpers import QUESTIONS, asking, job_for, together

SETTINGS = [
    {},
    {"temperature": 0},
    {"temperature": 2, "top_p": 0.95, "seed": 3},
    {"temperature": 1.3, "top_k": 5, "repetition_penalty": 1.3, "frequency_penalty": 0.7, "presence_penalty": -0.4},
]


def fingerprint(model):
    conversations = [asking(text, **SETTINGS[index % len(SETTINGS)]) for index, text in enumerate(QUESTIONS[:11])]
    conversations.append(asking(" ".join(QUESTIONS)))
    generations = together(model, [job_for(model, conversation, top_logprobs=3) for conversation in conversations])
    vectors = asyncio.run(model.embed(QUESTIONS, 256))
    return sha256(repr(generations).encode() + vectors.tobytes()).hexdigest()


if __name__ == "__main__":
    print(fingerprint(load_model()))
