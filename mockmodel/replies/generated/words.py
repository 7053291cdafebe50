"""Compares words loosely: a tool's name with a prompt, or an argument's name with the word before a value."""

import re
from functools import lru_cache

_LOWER = "a-zß-öø-ʯа-яẠ-ỹ"
# Chinese and Japanese have no spaces, so each pair of characters counts as a word.
_WORD = re.compile(rf"([A-Z]+(?![{_LOWER}])|[A-ZÀ-ÞА-Я]?[{_LOWER}]+)|(?=([\u3040-\u9fff]{{2}}))")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|y|ing|ed|es|e|(?<!s)s)$")

_FILLER = """
a about after again all also am an and any are as at back be been before both but by can could did do does each
for from had has have he hello her here hers hey hi him his how i if in into is it its just let like ll m may me might
more most much must my need no not now of off ok okay on one only or other our out over please re s she should so some
such t than thank thanks that the their them then there these they this those to too up us ve very want was we were
what when where whether which who whom whose why will with would yes you your
"""
# Verbs and nouns that would fit any tool.
_VAGUE = """
api based call check current currently data detail details fetch find function get give given going good help info
information input know latest look lookup make new provide provided really report result retrieve return right say see
show specific specified take tell thing today tool try use useful using value
"""
# In each row, any word asks for a tool that has a word from before the colon.
_RELATED = """
weather forecast temperature climate: rain rainy sunny snow umbrella wind humidity hot cold warm degrees clima tempo
time clock timezone date datetime: hour oclock
calculate calculator calc compute math arithmetic evaluate: add sum plus subtract minus multiply times divide sqrt solve
add addition sum plus: total
subtract subtraction minus difference:
multiply multiplication: times product
divide division: quotient
search google web browse: internet online news wikipedia research
search knowledge docs documentation faq kb: article manual policy
email mail inbox gmail:
send notify message notification: sms slack
calendar schedule meeting appointment event: agenda
remind reminder alarm timer:
booking reserve reservation: book
flight airline: fly plane trip travel
hotel accommodation: stay room
restaurant: dinner lunch eat food
stock ticker: share trading
price cost: worth expensive cheap
currency exchange: dollars euros usd eur gbp yen
order package shipment shipping delivery track: parcel purchase
refund: reimburse
balance account: money funds bank
pay payment charge:
translate translation: spanish french german portuguese vietnamese japanese chinese
database sql db: table rows records query
file directory folder: path
delete remove: erase
population: inhabitants people residents
dice die roll:
directions route distance navigate map: far
music song playlist: play
image picture photo: draw
ticket issue bug: complaint
inventory stock availability: available
light lamp brightness: dim
url website webpage scrape: link
"""


def words(text: str) -> list[str]:
    """The lower-case words of a sentence or of a name in any case style."""
    return [word.lower() or pair for word, pair in _WORD.findall(text)]


@lru_cache(8192)
def stem(word: str) -> str:
    return _ENDING.sub("", word.replace("our", "or") if len(word) > 5 else word)[:7] if word != "times" else word


FILLER = frozenset(_FILLER.split())
_EMPTY = frozenset(map(stem, _VAGUE.split()))
_GROUPS = [
    [frozenset(map(stem, words(part))) for part in (row.partition(":")[0], row)]
    for row in _RELATED.strip().splitlines()
]


def stems(text: str) -> frozenset[str]:
    """The stems of every word but filler."""
    return frozenset([stem(word) for word in words(text) if word not in FILLER])


def topics(text: str) -> frozenset[str]:
    """The stems that say what a text is about."""
    return stems(text) - _EMPTY


def related(found: frozenset[str]) -> frozenset[str]:
    return frozenset().union(*[asking for asked, asking in _GROUPS if asked & found])
