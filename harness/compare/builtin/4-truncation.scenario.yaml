name: truncation
stream: both
params: {max_tokens: 16}
turns:
  - user: Count from one to a hundred, in words.
    mock_reply: One, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen, fifteen
    expect: {finish_reason: length}
