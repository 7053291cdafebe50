"""A server that closes a kept-alive connection has not failed. One that drops a request has."""

import pytest

from tests.providers.standin import CLOSE, RESET, Script, standing_in
from tests.recording.traffic import answer

CHAT = "turns: [{user: One}, {user: Two}, {user: Three}, {user: Four}]"


@pytest.fixture(params=[CLOSE, RESET])
def closer(request):
    """It answers once on each connection. The close comes as late as it can: when the next request is already sent."""
    with standing_in() as server:
        answered = set()

        def script(seen):
            is_new = server.connections not in answered
            answered.add(server.connections)
            return answer("Hello") if is_new else Script([request.param], status=0)

        server.script = script
        yield server


def test_a_closed_connection_costs_one_visible_request(play, closer):
    ran = play(CHAT, "--base-url", closer.url)
    assert ran.code == 0
    assert "PASSED chat [openai]: turn 2 was sent again after an error: connection\n" in ran.out
    assert [len(turn["replies"]) for turn in ran.results[0]["turns"]] == [1, 2, 1, 1]
    assert (len(closer.seen), "5 requests to another server" in ran.out) == (5, True)


def test_the_second_request_counts_against_the_cap(play, closer):
    assert (play(CHAT, "--base-url", closer.url, "--max-requests", 2).code, len(closer.seen)) == (3, 2)


@pytest.mark.parametrize("fault", ["disconnect:at=start", "reset:at=start"])
def test_a_dropped_request_still_fails(play, url, fault):
    once = f"turns: [{{user: One}}, {{user: Two, fault: '{fault}:times=1'}}]"
    for ran, attempts in (
        (play(once), [1, 1]),
        (play(once, "--base-url", f"{url}/v1", "--mock-url", url), [1, 1]),
        (play(CHAT, "--base-url", f"{url}/fault/{fault}:times=1/v1"), [1]),
        (play(CHAT, "--base-url", f"{url}/fault/{fault}:turn=2/v1"), [1, 2]),
    ):
        turns = ran.results[0]["turns"]
        assert (ran.code, [len(turn["replies"]) for turn in turns]) == (1, attempts)
        assert turns[-1]["replies"][-1]["error"]["kind"] == "connection"


def test_a_turn_that_expects_the_drop_gets_it(play, url):
    scenario = "turns: [{user: One}, {user: Two, expect: {error.kind: connection}}]"
    assert play(scenario, "--base-url", f"{url}/fault/reset:at=start:turn=2:times=1/v1").code == 0
