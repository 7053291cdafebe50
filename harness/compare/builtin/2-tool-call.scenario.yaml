name: tool call
stream: both
tools:
  - name: get_weather
    description: The current weather in a city.
    parameters: {type: object, required: [city], properties: {city: {type: string}}}
turns:
  - user: Use the tool to get the weather in Hanoi.
    mock_tool_calls: {name: get_weather, arguments: {city: Hanoi}}
    expect: {finish_reason: tool_calls}
