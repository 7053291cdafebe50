"""What Anthropic refuses in a request's limits, sampling and thinking."""

from mockmodel.dialects.anthropic import shapes
from mockmodel.dialects.anthropic.errors import invalid
from mockmodel.dialects.anthropic.headers import has_beta, uses_new_version
from mockmodel.dialects.anthropic.parameters import check_one_of, fit, required, unknown_tag
from mockmodel.dialects.base import Incoming
from mockmodel.dialects.families import Family

_THINKING_TYPES = ("adaptive", "between_tools", "disabled", "enabled")
_DISPLAYS = ("summarized", "omitted", "updates", "titles")
_SMALLEST_BUDGET = 1024


def check_settings(incoming: Incoming, body: shapes.Body, traits: Family) -> None:
    if body.max_tokens < 0:
        raise invalid("Input should be greater than or equal to 0", ("max_tokens",))
    if traits.max_output and body.max_tokens > traits.max_output and not has_beta(incoming, "output-"):
        allowed = f"which is the maximum allowed number of output tokens for {body.model}"
        raise invalid(f"{body.max_tokens} > {traits.max_output}, {allowed}", ("max_tokens",))
    if body.stop_sequences and not all(map(str.strip, body.stop_sequences)):
        raise invalid("each stop sequence must contain non-whitespace", ("stop_sequences",))
    if body.metadata is not None:
        fit(body.metadata, shapes.Metadata, ("metadata",), checks=True)
    check_one_of(body.service_tier, ("auto", "standard_only"), ("service_tier",))
    if body.temperature is not None or body.top_p is not None or body.top_k is not None:
        _check_sampling(incoming, body, traits)


def _check_sampling(incoming: Incoming, body: shapes.Body, traits: Family) -> None:
    for name, value in (("temperature", body.temperature), ("top_p", body.top_p), ("top_k", body.top_k)):
        if value is None:
            continue
        if uses_new_version(incoming):
            raise invalid("Extra inputs are not permitted", (name,))
        if value < 0 and (value != -1 or name == "temperature"):  # older clients send -1 for "not set"
            raise invalid("Input should be greater than or equal to 0", (name,))
        if value > 1 and name != "top_k":
            raise invalid("Input should be less than or equal to 1", (name,))
        if "sampling" in traits.lacks and (name == "top_k" or value < 0.99):
            raise invalid(f"`{name}` is deprecated for this model.")
    if body.temperature is not None and body.top_p is not None and "temperature_with_top_p" in traits.lacks:
        raise invalid("`temperature` and `top_p` cannot both be specified for this model. Please use only one.")


def check_thinking(
    incoming: Incoming, prompt: shapes.Prompt, thinking: shapes.Thinking, forced: bool, traits: Family
) -> None:
    at = ("thinking", thinking.type)
    if thinking.type not in _THINKING_TYPES:
        raise unknown_tag(thinking.type, _THINKING_TYPES, ("thinking",))
    if f"thinking.{thinking.type}" in traits.lacks:
        raise invalid(f'"thinking.type.{thinking.type}" is not supported for this model.')
    check_one_of(thinking.display, _DISPLAYS, (*at, "display"))
    if thinking.type == "enabled":
        required(thinking.budget_tokens, (*at, "budget_tokens"))
        if (thinking.budget_tokens or 0) < _SMALLEST_BUDGET:
            raise invalid(f"Input should be greater than or equal to {_SMALLEST_BUDGET}", (*at, "budget_tokens"))
    elif thinking.budget_tokens is not None:
        raise invalid("Extra inputs are not permitted", (*at, "budget_tokens"))
    if thinking.type not in ("enabled", "adaptive"):
        return
    if forced and thinking.type == "enabled":
        raise invalid("Thinking may not be enabled when tool_choice forces tool use.")
    if isinstance(prompt, shapes.Body):
        _check_room_to_think(incoming, prompt, thinking)


def _check_room_to_think(incoming: Incoming, body: shapes.Body, thinking: shapes.Thinking) -> None:
    budget = thinking.budget_tokens
    if budget is not None and body.max_tokens <= budget and not has_beta(incoming, "interleaved-thinking"):
        raise invalid("`max_tokens` must be greater than `thinking.budget_tokens`.")
    if body.temperature not in (None, 1):
        raise invalid("`temperature` may only be set to 1 when thinking is enabled.")
    if body.top_k not in (None, -1):
        raise invalid("`top_k` must be unset when thinking is enabled.")
    if body.top_p is not None and 0 <= body.top_p < 0.95:
        raise invalid("`top_p` must be greater than or equal to 0.95 or unset when thinking is enabled.")
