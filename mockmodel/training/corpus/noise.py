"""Text that means nothing, from which the model learns what to ignore."""

import re
from collections.abc import Sequence
from random import Random

from mockmodel.training.corpus.content import WORD, Language, languages, stock

_SLOT = re.compile(r"\$[wns]")


class Noise:
    def __init__(self, random: Random, vocabulary: Sequence[str]) -> None:
        self.random = random
        self.english = languages()["en"]
        topics = self.english.topics.values()
        cues = {cue.lower() for topic in topics if not topic.whole for cue in topic.cues}
        prose = [word for topic in topics for word in WORD.findall(" ".join(topic.sentences))]
        # Words of the answers are noise too, so that one of them alone does not decide the topic.
        self.prose = [word for word in prose if word.lower() not in cues]
        self.tokens = [token for token in vocabulary if token.strip().lower() not in cues] or self.prose
        self.words = [token.strip() for token in self.tokens if token.isascii() and token.strip().isalpha()]

    def word(self, language: Language) -> str:
        roll = self.random.random()
        if roll < (0.55 if language is self.english else 0.95):
            return self.random.choice(language.filler)
        if roll > 0.98:
            return self.number()
        return self.random.choice(self.prose) if roll < 0.68 else self.rare_word()

    def rare_word(self) -> str:
        # The vocabulary is in order of frequency, and squaring favours its start.
        word = self.words[int(self.random.random() ** 2 * len(self.words))]
        roll = self.random.random()
        if roll < 0.2:  # a word that the vocabulary lacks comes in pieces
            return word + self.random.choice(self.words).lower()
        return capitalized(word) if roll < 0.27 else word

    def number(self) -> str:
        return str(self.random.randrange(10 ** self.random.choice((1, 1, 2, 2, 2, 3, 4))))

    def phrase(self, language: Language, least: int, most: int) -> str:
        return language.space.join(self.word(language) for _ in range(self.random.randint(least, most)))

    def sentence(self, language: Language) -> str:
        return capitalized(self.phrase(language, 3, 12)) + self.random.choice("....?!:")

    def fill(self, template: str) -> str:
        makers = {"$w": self.rare_word, "$n": self.number}
        return _SLOT.sub(lambda slot: self.sentence(self.english) if slot[0] == "$s" else makers[slot[0]](), template)

    def pasted(self) -> str:
        """Prose, code, logs, another language or junk. Now and then it is longer than the model's window."""
        random = self.random
        size = random.randint(8, 24) if random.random() < 0.06 else random.randint(1, 3)
        roll = random.random()
        if roll < 0.35:
            return " ".join(self.sentence(self.english) for _ in range(size))
        if roll < 0.7:
            lines = random.choice(stock().pasted)
            return "\n".join(self.fill(random.choice(lines)) for _ in range(size))
        if roll < 0.82:
            return capitalized(" ".join(random.choices(random.choice(stock().foreign).split(), k=3 * size + 1)))
        if roll < 0.92:
            return "".join(random.choices(self.tokens, k=random.randint(1, 8 * size)))
        if roll < 0.96:
            return random.choice(self.tokens) * random.randint(0, 8 * size)
        return "".join(chr(random.randrange(1, random.choice((0x7F, 0x7F, 0x3000)))) for _ in range(4 * size))

    def roughen(self, text: str) -> str:
        """The text as someone in a hurry might type it."""
        roll = self.random.random()
        if roll < 0.15:
            return text.lower().rstrip(".?!")
        if roll < 0.17:
            return text.upper()
        if roll < 0.19:
            return text.title()
        if roll < 0.23 and len(text) > 12:
            at = self.random.randrange(1, len(text) - 1)
            return text[:at] + self.random.choice(("", text[at] * 2)) + text[at + 1 :]
        return text + "\n" if roll < 0.25 else text


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
