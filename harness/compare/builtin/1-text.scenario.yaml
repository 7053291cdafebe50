name: text
stream: both
turns:
  - user: What is the capital of France? Answer in one short sentence.
    mock_reply: The capital of France is Paris.
