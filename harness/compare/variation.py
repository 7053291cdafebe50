"""Fields that come and go with what a model happens to say or a request happens to ask. They are not drift.

The lists come from real traffic and the SDKs' types. A pattern matches the end of a field's path.
"""

import re

from harness.compare.samples import Sample


def _ending_in(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|\.)(?:{'|'.join(' '.join(patterns).split())})$")


_CHAT_ABSENT = _ending_in(
    r"choices\[\*\]\.logprobs moderation",
    r"(message|delta)\.(reasoning(_content|_details)?|channel|audio|function_call|extra_content|thought_signature)",
)
_RESPONSES_ABSENT = _ending_in(
    r"encrypted_content phase namespace action\[type=search\]\.(queries|sources)",
    r"defer_loading output_schema execution connector_id authorization file_ids filters",
)
_ANTHROPIC_ABSENT = _ending_in(
    r"citations container context_management iterations output_tokens_details error\.details",
    r"server_tool_use(\.web_(search|fetch)_requests)?",
)
# Gemini leaves out whatever is empty, false or zero.
_GEMINI_ABSENT = _ending_in(
    r"thought thoughtSignature finishMessage avgLogprobs logprobsResult functionCall\.args error\.details",
    r"(grounding|urlContext|citation)Metadata searchEntryPoint webSearchQueries grounding(Chunks|Supports) startIndex",
    r"safetyRatings blocked (cache|candidates|toolUsePrompt)TokensDetails",
)
_MAY_BE_ABSENT = {
    "openai": _CHAT_ABSENT,
    "openai-responses": _RESPONSES_ABSENT,
    "anthropic": _ANTHROPIC_ABSENT,
    "gemini": _GEMINI_ABSENT,
    "gemini-interactions": _ending_in(r"signature summary annotations \w+_by_modality errors previous_interaction_id"),
}
_MAY_BE_NULL = _ending_in(
    r"system_fingerprint choices\[\*\]\.logprobs(\.\w+)? (message|delta)\.reasoning\w* error\.param",
    r"stop_sequence stop_details citations document_title page_age container context_management",
    r"encrypted_content moderation \w+\[type=(?!function_call)\w+_call\]\.(outputs?|error|results|call_id)",
    # Responses repeats the request's settings.
    r"instructions max_output_tokens max_tool_calls previous_response_id prompt_cache_(key|retention) user",
    r"safety_identifier reasoning\.(effort|summary|context) (tools|format)\[type=\w+\]\.description",
    r"tools\[type=(?!function)\w+\]\.(parameters|headers|server_url|filters|allowed_tools|user_location\.\w+)",
)
_ZERO_LEFT_OUT = _ending_in(r"(thoughts|candidates|toolUsePrompt|cachedContent)TokenCount")
# For a field that an answer need not have, the finish reasons under which it must.
_NEEDED_UNDER = {
    _ending_in(r"(message|delta)\.content"): ("stop",),
    _ending_in(r"(message|delta)\.refusal"): ("refusal",),
    _ending_in(r"(message|delta)\.tool_calls"): ("tool_calls",),
    _ending_in(r"content\.parts completed_at"): ("stop", "tool_calls"),
    _ending_in(r"candidates(\[\*\]\.content(\.role)?)?"): ("stop", "tool_calls", "length"),
    _ending_in(r"promptFeedback"): (),
}
_IN_EVERY_STREAM = re.compile(r"chunk|message_(start|delta|stop)|response\.(created|in_progress)|interaction\.created")
_WITH_OUTPUT = re.compile(r"content_block_\w+|response\.output_item\.\w+|step\.\w+")
_WITH_TEXT = re.compile(r"response\.(content_part\.\w+|output_text\.(delta|done))")
_EMPTY_ANSWER_TOKENS = 10  # an answer with nothing in it still costs a few
_WHOLE_NUMBER = re.compile(r"(tokens|TokenCount|index)$")


def comes_and_goes(path: str, sample: Sample) -> bool:
    return bool(_MAY_BE_ABSENT[sample.dialect].search(path) or _ZERO_LEFT_OUT.search(path))


def may_be_absent(path: str, sample: Sample, *, same_kind: bool) -> bool:
    if _ZERO_LEFT_OUT.search(path):
        usage = sample.reply.usage
        return (usage.prompt_tokens or 0) + (usage.completion_tokens or 0) == usage.total_tokens
    # In answers of one kind these may be null, but a host either writes the key or does not.
    if same_kind and path.endswith(("message.content", "message.refusal", "delta.refusal", "completed_at")):
        return False
    return comes_and_goes(path, sample) or _not_needed(path, sample)


def may_be_null(path: str, sample: Sample) -> bool:
    if path.endswith("incomplete_details"):
        return sample.reply.raw_finish_reason != "status: incomplete"
    if path == "error.code":  # OpenAI has codes for only some errors
        return sample.dialect.startswith("openai")
    return bool(_MAY_BE_NULL.search(path)) or _not_needed(path, sample)


def _not_needed(path: str, sample: Sample) -> bool:
    reply = sample.reply
    if sample.dialect == "gemini" and path.endswith(".parts") and "candidatesTokenCount" not in reply.body:
        return True
    needed = next((reasons for pattern, reasons in _NEEDED_UNDER.items() if pattern.search(path)), None)
    return needed is not None and reply.finish_reason is not None and reply.finish_reason not in needed


def may_lack_event(name: str, sample: Sample) -> bool:
    reply = sample.reply
    if name.endswith((".completed", ".incomplete")):
        return name.count(".") > 1 or sample.is_sound
    if _WITH_OUTPUT.fullmatch(name):
        said = reply.text or reply.tool_calls or (reply.usage.completion_tokens or 0) > _EMPTY_ANSWER_TOKENS
        return not said or reply.finish_reason not in ("stop", "tool_calls")
    if _WITH_TEXT.fullmatch(name):
        return not reply.text
    if name == "response.function_call_arguments.done":
        return reply.finish_reason != "tool_calls"
    return not _IN_EVERY_STREAM.fullmatch(name)


def new_types(path: str, old: list[str], new: list[str]) -> set[str]:
    known = {*old, "null"}
    if known == {"null"}:
        return set()
    if path.endswith("tool_choice"):
        known |= {"string", "object"}  # as the request had it
    # JSON has one kind of number, so 1 and 1.5 differ only where a count is meant.
    if "number" in known or ("integer" in known and not _WHOLE_NUMBER.search(path)):
        known |= {"integer", "number"}
    return set(new) - known
