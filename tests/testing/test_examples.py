import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
PROVIDERS = ["openai", "anthropic", "gemini"]
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_careful_clients_pass_the_whole_drill(mock_llm, monkeypatch, provider):
    monkeypatch.syspath_prepend(EXAMPLES / "clients")
    monkeypatch.setattr("care.IDLE_SECONDS", 2)
    monkeypatch.setattr("care.DEADLINE_SECONDS", 2)
    example = runpy.run_path(str(EXAMPLES / "clients" / f"{provider}_careful.py"))
    with example["client"]:
        cured = ["reset", "early_end", "stream_error", "timeout", "overloaded", "rate_limit"]
        report = mock_llm.drill(lambda: example["with_retries"](example["attempt"]), require=cured)
    assert len(report.results) > 25


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_naive_clients_are_caught(mock_llm, capsys, provider):
    def printed():
        runpy.run_path(str(EXAMPLES / "clients" / f"{provider}_naive.py"))
        return capsys.readouterr().out

    assert mock_llm.drill(printed, faults=["early_end"], check=False).verdicts == {"early_end": "silent_partial"}


def test_the_relay(pytester):
    shutil.copytree(EXAMPLES / "relay", pytester.path, dirs_exist_ok=True)
    pytester.runpytest_subprocess().assert_outcomes(passed=6)


@needs_node
def test_the_node_client(server):
    env = os.environ | {"MOCKMODEL_URL": server.url}
    done = subprocess.run(["node", "client.test.mjs"], cwd=EXAMPLES / "node", env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "pass 2" in done.stdout
