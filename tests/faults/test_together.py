"""Faults in pairs: each happens, whichever is written first."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.plain import chat, complaint, control, fail, http, journal, script

WORDS = "one two three four five six"
GEMINI_STREAM = "/v1/models/m:streamGenerateContent?alt=sse"
CONTENTS = [{"parts": [{"text": "Hi"}]}]


def both_orders(*pairs):
    return [f"{one}+{other}" for pair in pairs for one, other in (pair, pair[::-1])]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "spec",
    both_orders(
        ("timeout:seconds=0.1", "early_end"),
        ("timeout:seconds=0.1:after=5", "stream_error:after=2"),
        ("timeout:seconds=0.1:at=start", "early_end:at=start"),
        ("keepalive:seconds=0.1:after=2", "early_end:after=2:at=mid_event"),
        ("slow:first=0.1", "early_end:after=0"),
    ),
)
def test_a_wait_comes_before_a_cut(url, spec, stream):
    script(url, {"reply": WORDS})
    chat(f"{url}/fault/{spec}", stream=stream)
    (exchange,) = journal(url)
    assert exchange["ended_at"] - exchange["received_at"] > 0.09
    assert (exchange["fault"], exchange["completed"]) == (spec, False)


@pytest.mark.parametrize("spec", both_orders(("malformed:after=2", "early_end:after=2")))
def test_a_bad_event_comes_before_a_cut(url, spec):
    script(url, {"reply": WORDS})
    *_, second, last = chat(f"{url}/fault/{spec}", stream=True).text.strip().split("\n\n")
    assert '" two"' in second
    with pytest.raises(json.JSONDecodeError):
        json.loads(last.removeprefix("data: "))


def test_each_hold_needs_its_own_release(url):
    script(url, {"reply": WORDS})
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(chat, f"{url}/fault/hold:after=1+hold:after=3+early_end:after=3", stream=True)
        try:
            for text in ("one", "one two three"):
                assert journal(url, wait="held", timeout=5)[0]["delivered"]["text"] == text
                control(url, "release")
        finally:
            control(url, "reset")
        assert answer.result().status_code == 200


def test_a_reset_scope_holds_nothing_further(url):
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(chat, f"{url}/fault/hold:after=1+hold:after=3", stream=True)
        journal(url, wait="held")
        control(url, "reset")
        assert "[DONE]" in answer.result().text


@pytest.mark.parametrize("spec", both_orders(("truncate", "overloaded:times=1")))
def test_a_fault_without_end_lets_others_have_their_turn(url, spec):
    fail(url, spec)
    assert chat(url).status_code == 503
    assert chat(url).json()["choices"][0]["finish_reason"] == "length"


@pytest.mark.parametrize("spec", both_orders(("timeout", "reset"), ("truncate", "empty"), ("auth", "truncate")))
def test_a_fault_that_could_never_hit_is_refused(url, spec):
    assert "would never hit" in complaint(chat(f"{url}/fault/{spec}"))


def test_an_error_status_does_not_use_up_a_fault_of_the_reply(url):
    fail(url, "rate_limit:times=1+malformed:times=1")
    assert chat(url).json()["error"]["code"] == "rate_limit_exceeded"
    with pytest.raises(json.JSONDecodeError):
        chat(url).json()
    assert [exchange["completed"] for exchange in journal(url)] == [False, False]


def test_a_spent_quota_does_not_use_up_other_faults(url):
    fail(url, "rate_limit:rpm=1:model=scarce")
    chat(url, model="scarce")
    fail(url, "truncate:times=1")
    refused = chat(url, model="scarce")
    assert refused.status_code == 429
    assert int(refused.headers["retry-after"]) <= 60
    assert chat(url).json()["choices"][0]["finish_reason"] == "length"


def test_a_repeated_header_gives_every_fault(url):
    chat(url, headers=[("x-mock-fault", "truncate"), ("x-mock-fault", "no_usage")])
    assert journal(url)[0]["fault"] == "truncate+no_usage"


def test_every_choice_is_whole_before_a_late_cut(url):
    script(url, {"reply": WORDS})
    body = {"contents": CONTENTS, "generationConfig": {"candidateCount": 2}}
    assert http.post(f"{url}/fault/early_end:after=99{GEMINI_STREAM}", json=body).text.count(" six") == 2


@pytest.mark.parametrize("spec", ["early_end:after=99", "malformed:after=1"])
def test_a_call_sent_in_one_piece_is_delivered_whole(url, spec):
    script(url, {"tool_calls": [{"name": "forecast", "arguments": {"city": "Hanoi"}}]})
    assert "Hanoi" in http.post(f"{url}/fault/{spec}{GEMINI_STREAM}", json={"contents": CONTENTS}).text
    assert journal(url)[0]["delivered"]["tool_calls"] == [{"name": "forecast", "arguments": '{"city":"Hanoi"}'}]
