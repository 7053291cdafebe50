import json
import socket
import threading

import httpx
import pytest
import service
import uvicorn

QUESTION = {"question": "Where is my order?"}


@pytest.fixture(scope="module")
def chat_url():
    """A real socket, because an in-process transport hides streaming and hang-ups."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(service.app, log_level="warning", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/chat"
        server.should_exit = True
        thread.join()


def ask(url):
    *pieces, last = map(json.loads, httpx.post(url, json=QUESTION, timeout=60).text.splitlines())
    if "error" in last:
        raise RuntimeError(last["error"])
    return "".join(piece["text"] for piece in pieces)


def test_claude_answers(mock_llm, chat_url):
    mock_llm.reply("It ships today.")
    assert ask(chat_url) == "It ships today."
    assert [request.dialect for request in mock_llm.requests] == ["anthropic"]


def test_openai_answers_when_claude_is_overloaded(mock_llm, chat_url):
    mock_llm.fail("overloaded", dialect="anthropic")
    mock_llm.reply("It ships today.", dialect="openai")
    assert ask(chat_url) == "It ships today."


def test_a_cut_stream_is_an_error(mock_llm, chat_url):
    mock_llm.fail("early_end", after=3)
    with pytest.raises(RuntimeError, match="no whole answer"):
        ask(chat_url)
    assert len(mock_llm.requests) == 1


def test_text_is_relayed_as_it_comes(mock_llm, chat_url):
    mock_llm.reply("It ships today, by the evening post.")
    mock_llm.hold(after=2)
    with httpx.stream("POST", chat_url, json=QUESTION, timeout=60) as response:
        lines = map(json.loads, response.iter_lines())
        assert next(lines)["text"]
        mock_llm.wait_until_held()
        mock_llm.release()
        assert list(lines)[-1] == {"done": True}


def test_claude_is_dropped_when_the_user_leaves(mock_llm, chat_url):
    mock_llm.hold(after=2)
    with httpx.stream("POST", chat_url, json=QUESTION, timeout=60) as response:
        next(response.iter_lines())
    assert not mock_llm.wait_until_hung_up().completed


def test_the_drill(mock_llm, chat_url):
    faults = ["overloaded", "auth", "reset", "early_end", "stream_error", "truncate", "empty", "split_bytes"]
    mock_llm.drill(lambda: ask(chat_url), faults=faults, require=["overloaded", "auth", "empty"])
