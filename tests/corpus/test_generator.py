import json
import os
import subprocess
import sys
from itertools import islice

import pytest

from mockmodel.training.corpus import dialogues
from mockmodel.training.corpus.content import languages


@pytest.fixture(scope="module")
def sample():
    return list(islice(dialogues(0, [" zzyzx", "qq"]), 5000))


@pytest.fixture(scope="module")
def answers(sample):
    return [message for dialogue in sample for message in dialogue if message.role == "assistant"]


def test_a_seed_gives_the_same_dialogues_in_any_process():
    script = (
        "from itertools import islice; from mockmodel.training.corpus import dialogues;"
        "print(ascii(list(islice(dialogues(7), 300))))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], text=True, env=os.environ | {"PYTHONHASHSEED": "123"}
    )
    assert output.strip() == ascii(list(islice(dialogues(7), 300)))


def test_another_seed_gives_other_dialogues():
    assert list(islice(dialogues(1), 5)) != list(islice(dialogues(2), 5))


def test_every_dialogue_ends_with_an_answer(sample):
    assert all(dialogue[-1].role == "assistant" and dialogue[-1].text for dialogue in sample)


def test_every_topic_comes_up(answers):
    said = "\n".join(answer.text for answer in answers)
    topics = [topic for language in languages().values() for topic in language.topics.values()]
    assert len(languages()["en"].topics) >= 60
    assert [topic.name for topic in topics if not any(lead in said for lead in topic.leads)] == []


def test_every_tool_call_holds_an_object_and_gets_a_result(sample):
    calls = [call for dialogue in sample for message in dialogue for call in message.tool_calls]
    results = [message.tool_name for dialogue in sample for message in dialogue if message.role == "tool"]
    assert len(calls) > 100
    assert [call.name for call in calls] == results
    assert all(isinstance(json.loads(call.arguments), dict) for call in calls)


def test_the_vocabulary_is_noise_in_prompts_only(sample, answers):
    assert any("zzyzx" in message.text for dialogue in sample for message in dialogue)
    assert "zzyzx" not in repr(answers)
