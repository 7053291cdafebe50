"""What the assistant says, put together from a topic's sentences or from stock ones."""

from collections.abc import Sequence
from itertools import combinations
from random import Random
from typing import Literal, TypeVar
from zlib import crc32

from mockmodel.training.corpus.content import WORD, FollowUp, Language, Slots, Topic, stock

Length = Literal["brief", "usual", "detailed"]
Choice = TypeVar("Choice")


class Chooser:
    """Chooses wording, half the time by the prompt's words and half the time by chance.

    So different prompts get different replies even at temperature 0, and different seeds still do above it.
    """

    def __init__(self, random: Random, prompt: str) -> None:
        self.random = random
        words = WORD.findall(prompt.lower()) or [""]
        self.marks = [crc32(words[0].encode()), crc32(words[-1].encode()), min(len(words), 40) // 2]

    def pick(self, choices: Sequence[Choice], mark: int) -> Choice:
        if self.random.random() < 0.5:
            return self.random.choice(choices)
        return choices[self.marks[mark] % len(choices)]

    def compose(self, slots: Slots) -> list[str]:
        return [self.pick(choices, mark) for mark, choices in enumerate(slots)]


def answer(chooser: Chooser, language: Language, topic: Topic | None, length: Length) -> str:
    if topic is None:
        sentences = chooser.compose(language.unknown)
        return language.space.join(sentences[1:2] if length == "brief" else sentences)
    if length == "detailed" and topic.example:
        return _essay(chooser.random, language, topic)
    lead = chooser.pick(topic.leads, 0)
    if length == "brief":
        return lead
    if length == "detailed":
        return language.space.join((lead, *topic.points))
    sentences = [lead, *chooser.pick(list(combinations(topic.points, 2)) or [tuple(topic.points)], 1)]
    if not topic.whole:
        sentences.append(chooser.pick(language.closers, 2))
    return language.space.join(sentences)


def follow_up(chooser: Chooser, language: Language, topic: Topic | None, kind: FollowUp, said: str) -> str:
    """The reply to "tell me more" and the like, where `said` is the reply before it."""
    if kind == "thanks":
        return chooser.pick(language.welcomes, 0)
    if topic and kind == "example" and topic.example:
        return topic.example
    if topic and kind == "more" and topic.example:
        unsaid = [point for point in topic.points if point not in said] or topic.points
        return language.space.join((*unsaid[:2], topic.example))
    return answer(
        chooser, language, topic, "brief" if kind == "shorter" else "detailed" if kind == "longer" else "usual"
    )


def thinking(chooser: Chooser, subject: str) -> str:
    return " ".join(chooser.compose(stock().thoughts)).format(subject)


def _essay(random: Random, language: Language, topic: Topic) -> str:
    lead, *others = topic.leads
    conclusion = (language.conclusion, others[0]) if others else ()
    paragraphs = [
        (lead, random.choice(language.introductions)),
        ("\n".join(f"{number}. {point}" for number, point in enumerate(topic.points, 1)),),
        (topic.example,),
        (*conclusion, random.choice(language.closers)),
    ]
    return "\n\n".join(language.space.join(paragraph) for paragraph in paragraphs)
