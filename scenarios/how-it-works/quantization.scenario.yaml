# Rounding the weights moves every logprob a little, and leaves a confident choice as it was. This passes at int4 too:
#   mockmodel export --precision int4 --out int4
#   harness run scenarios/how-it-works/quantization.scenario.yaml --weights int4 --json report.json
name: a confident answer survives quantization
raw:
  openai: {temperature: 0, logprobs: true}
turns:
  - user: What is a context window?
    expect:
      request.body.logprobs: true  # keeps this to the mock
      text: {contains: context window}
      response.choices[0].logprobs.content[3].logprob: {greater_than: -0.5, less_than: 0}
