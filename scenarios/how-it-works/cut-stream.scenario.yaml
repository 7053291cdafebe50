# A stream is a loop over a KV cache that lives only as long as the request. There is no position to resume from:
# asking again starts at the first token, and a client that kept the first half now has it twice.
name: a retry after a cut stream starts over
stream: true
params: {temperature: 0}
turns:
  - user: Tell me about retries.
    fault: reset:after=5
    expect: {error.kind: connection, text: {not_empty: true}}
    save: {partial: text}
  - user: Tell me about retries.
    expect: {text: {starts_with: "{{ partial }}"}}
