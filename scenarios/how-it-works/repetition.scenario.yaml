# A penalty lowers the score of every token that the reply has already used.
name: with a repetition penalty of {{ penalty }}, "is" comes {{ how_often }}
cases:
  - {penalty: 1, how_often: more than once, pattern: ' is .* is '}
  - {penalty: 10, how_often: once at most, pattern: '^(?!.* is .* is )'}
raw:
  openai: {temperature: 0, repetition_penalty: "{{ penalty }}"}
turns:
  - user: What is a context window?
    expect:
      request.body.repetition_penalty: "{{ penalty }}"  # keeps this to the mock: OpenAI has no such setting
      text: {matches: "{{ pattern }}"}
---
# A penalty under 1 rewards repeating. A real model would run on to max_tokens; the mock notices the loop and ends.
name: a reply that is driven into a loop still ends
raw:
  openai: {temperature: 0, repetition_penalty: 0.1}
turns:
  - user: What is a context window?
    expect:
      request.body.repetition_penalty: 0.1
      finish_reason: stop
      usage.completion_tokens: {less_than: 30}
