# Temperature 0 and top-k 1 both leave only the best token at each step, so the seed cannot matter.
# The checks on `request` keep these scenarios to the mock: another model would say something else.
name: temperature {{ temperature }} with top-k {{ top_k }} and seed {{ seed }} is greedy
cases:
  - {temperature: 0, top_k: 0, seed: 1}
  - {temperature: 0, top_k: 0, seed: 2}
  - {temperature: 2, top_k: 1, seed: 3}
raw:
  openai: {temperature: "{{ temperature }}", top_k: "{{ top_k }}", seed: "{{ seed }}"}
turns:
  - user: Tell me about retries.
    expect:
      request.body.seed: "{{ seed }}"
      text: {starts_with: "Retries send a failed request again, in case the failure was temporary. Double the wait"}
---
name: temperature 2 with no top-k takes another path
raw:
  openai: {temperature: 2, seed: 1}
turns:
  - user: Tell me about retries.
    expect:
      request.body.seed: 1
      text: {starts_with: A retry repeats a failed call}
