# One conversation for each row of the file. The second turn uses a value saved from the first.
name: the capital of {{ country }}
cases: data/capitals.csv
turns:
  - user: What is the capital of {{ country }}?
    schema: data/city.schema.json
    mock_reply: {city: "{{ capital }}"}
    expect: {json.city: "{{ capital }}"}
    save: {city: json.city}
  - user: In which country is {{ city }}?
    expect_live:  # the tiny model knows no geography
      text: {contains: "{{ country }}"}
