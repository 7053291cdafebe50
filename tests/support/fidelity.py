"""Compares the mock's answers with recorded ones: their fields, their order of events and their token counts."""

import json
import re
from itertools import pairwise
from statistics import median

from tests.support.recordings import recordings

# What lies under these keys is the user's own, and says nothing about a provider's format.
USERS_OWN = frozenset({"parameters", "schema", "metadata", "args", "input", "arguments"})
MEDIA = frozenset({"image", "document", "audio", "video"})


def replayable(api):
    """The recorded successes that a server with no earlier state can be expected to answer."""
    return [
        exchange
        for exchange in recordings(api)
        if exchange["status"] == 200
        and "request-elided" not in exchange["notes"]
        and not {"stateful", "audio"} & set(exchange["tags"])
    ]


def is_text_only(exchange):
    return not (MEDIA | {"server-tool"}) & set(exchange["tags"])


def replay(client, url, exchange, headers=None):
    """Sends a recorded request with an httpx client."""
    return client.post(url + exchange["path"], json=exchange["request"], headers=headers)


def documents(body):
    """The JSON objects in a body: itself, the elements of an array, or the data of each event."""
    if body.lstrip()[:1] in ("{", "["):
        parsed = json.loads(body)
        return parsed if isinstance(parsed, list) else [parsed]
    return [json.loads(data) for data in re.findall(r"^data: (\{.*)$", body, re.MULTILINE)]


def objects(value, place=""):
    """Each object within a value, with its place: the keys that lead to it, and each `type` or `object` on the way."""
    if isinstance(value, list):
        for element in value:
            yield from objects(element, place)
    elif isinstance(value, dict):
        if kind := value.get("type") or value.get("object"):
            place = f"{place}<{kind}>"
        yield place, value
        for key in value.keys() - USERS_OWN:
            yield from objects(value[key], f"{place}.{key}")


def always_present(real_bodies):
    """For each place, the keys that every real object there has."""
    keys = {}
    for body in real_bodies:
        for place, found in objects(documents(body)):
            keys[place] = keys.get(place, found.keys()) & found.keys()
    return keys


def missing_fields(expected, body):
    return {
        f"{place}.{key}" for place, found in objects(documents(body)) for key in expected.get(place, ()) - found.keys()
    }


def transitions(names):
    """Which event follows which. A stream's order is real if all its transitions occur in real streams."""
    return set(pairwise(["<start>", *names, "<end>"]))


def median_error(pairs):
    """Over (ours, theirs), as a share of theirs."""
    return median(abs(ours - theirs) / theirs for ours, theirs in pairs)
