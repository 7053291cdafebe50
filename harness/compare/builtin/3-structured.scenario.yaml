name: structured output
turns:
  - user: What is the capital of France?
    schema: {type: object, required: [city], properties: {city: {type: string}}, additionalProperties: false}
    mock_reply: {city: Paris}
