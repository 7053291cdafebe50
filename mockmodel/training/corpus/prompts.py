"""What the user types: a topic's cues, set in many frames among words that do not matter."""

import re

from mockmodel.training.corpus.content import Language, Topic, stock
from mockmodel.training.corpus.noise import WORD, Noise, capitalized


def on_topic(noise: Noise, language: Language, topic: Topic) -> str:
    random = noise.random
    if topic.whole:
        return short_message(noise, language, topic.cues)
    roll = random.random()
    if roll < 0.4:
        text = random.choice(language.frames).format(_cue(noise, topic))
    elif roll < 0.55:
        text = random.choice(language.frames).format(_scatter(noise, language, [_cue(noise, topic)], 4))
    else:
        text = _scatter(noise, language, _clues(noise, language, topic), 12) + random.choice("??.")
    if random.random() < 0.06:
        text = either_side(noise, text, noise.pasted() if language is noise.english else noise.sentence(language), "\n")
    return _finish(noise, language, text)


def off_topic(noise: Noise, language: Language) -> str:
    random = noise.random
    roll = random.random()
    if roll < 0.35:
        return _finish(noise, language, random.choice(language.frames).format(noise.phrase(language, 1, 5)))
    if roll < 0.6 or language is not noise.english:
        return _finish(noise, language, noise.sentence(language))
    return noise.pasted() if roll < 0.9 else either_side(noise, noise.sentence(language), noise.pasted(), "\n\n")


def short_message(noise: Noise, language: Language, choices: list[str]) -> str:
    """A greeting or a follow-up, which may carry a few stray words."""
    random = noise.random
    text = random.choice(choices)
    if text[-1].isalpha():
        text += random.choice(("", "", ".", "!", "?"))
    if random.random() < 0.3:
        stray = language.space.join(random.choices(language.filler, k=random.randint(1, 3)))
        text = either_side(noise, text.rstrip(".?!"), stray, language.space) + random.choice(".?!")
    return noise.roughen(capitalized(text))


def system(noise: Noise) -> str:
    """A system prompt that should change nothing, even when it names a topic."""
    random = noise.random
    text = " ".join(noise.fill(line) for line in random.choices(stock().systems, k=random.choice((1, 1, 1, 2))))
    if random.random() < 0.25:
        topic = random.choice(list(noise.english.topics.values()))
        text += f" {capitalized(_scatter(noise, noise.english, [_cue(noise, topic)], 6))}."
    return text if random.random() < 0.95 else f"{text}\n{noise.pasted()}"


def either_side(noise: Noise, text: str, extra: str, separator: str = " ") -> str:
    return separator.join((text, extra) if noise.random.random() < 0.5 else (extra, text))


def _cue(noise: Noise, topic: Topic) -> str:
    random = noise.random
    cue = random.choice(topic.cues[:2] if random.random() < 0.15 else topic.cues)
    return re.sub("#", lambda _: noise.number(), cue)


def _clues(noise: Noise, language: Language, topic: Topic) -> list[str]:
    """Words that point to the topic: its cues, or several words of its answers, as in a roundabout question."""
    random = noise.random
    roll = random.random()
    if roll < 0.45 or language is not noise.english or topic.facts:
        return [_cue(noise, topic)]
    words = [word for word in WORD.findall(" ".join(topic.sentences + topic.cues)) if len(word) > 3]
    if roll < 0.65:
        return [_cue(noise, topic), *random.sample(words, 2)]
    if roll < 0.8:
        rival = random.choice(list(language.topics.values()))
        return [_cue(noise, topic), _cue(noise, topic), random.choice(words), _cue(noise, rival)]
    return random.sample(words, random.randint(4, 6))


def _scatter(noise: Noise, language: Language, clues: list[str], most: int) -> str:
    words = clues + [noise.word(language) for _ in range(noise.random.randint(1, most))]
    noise.random.shuffle(words)
    return language.space.join(words)


def _finish(noise: Noise, language: Language, text: str) -> str:
    text = capitalized(text)
    if noise.random.random() < 0.15:
        text = either_side(noise, text, noise.random.choice(language.asides), language.space)
    return noise.roughen(text)
