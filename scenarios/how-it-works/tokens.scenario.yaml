# Usage counts tokens, not characters or words. Try `mockmodel tokenize` on each text.
name: the tokens in {{ kind }}
cases:
  - {kind: a common word, text: information, tokens: 1}
  - {kind: a rare word, text: zygomorphic, tokens: 5}
  - {kind: one emoji, text: 🦑, tokens: 3}
rules:
  - when: {user_contains: Say}
    reply: "{{ text }}"
turns:
  - user: Say it.
    expect: {usage.completion_tokens: "{{ tokens }}"}
