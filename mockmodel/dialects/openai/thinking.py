"""Reasoning effort, which means the same in both of OpenAI's chat APIs."""

from mockmodel.dialects.families import Family

_BUDGETS = {"none": 0, "minimal": 8, "low": 24, "medium": 48, "high": 96}


def budget(effort: str | None) -> int:
    """Tokens to think for. Only the request decides, so that the text never depends on the model's name."""
    return 0 if effort is None else _BUDGETS.get(effort, 128)


def provider_would_think(traits: Family, effort: str | None) -> bool:
    return "thinks" in traits.habits if effort is None else effort != "none"


def refuses_sampling(traits: Family, effort: str | None) -> bool:
    """Whether temperature, top_p, penalties and logprobs are refused."""
    return "sampling_while_thinking" in traits.lacks and provider_would_think(traits, effort)
