"""Everyday requests, with the calls that a person would expect. The requests are model-written."""

import pytest

from tests.agents.schemas import array, integer, string
from tests.agents.tools import calls_in, tool

NUMBER, BOOLEAN, DATE = {"type": "number"}, {"type": "boolean"}, string(format="date")
TOOLS = [
    tool("get_weather", "Get the weather", {"unit": {"enum": ["celsius", "fahrenheit"]}}, city=string()),
    tool("transfer_funds", "Move money", from_account=string(), to_account=string(), amount=NUMBER),
    tool("list_transactions", "", {"limit": integer(), "since": DATE}),
    tool("freeze_card", "Block a lost card", last_four=string()),
    tool("switch_light", "Turn a light on or off", room=string(), on=BOOLEAN),
    tool("restart_service", "", service=string()),
    tool("scale_deployment", "", {"namespace": string()}, deployment=string(), replicas=integer()),
    tool("create_issue", "Open an issue", repo=string(), title=string()),
    tool("post_message", "Post to a channel", channel=string(), text=string()),
    tool("search_products", "", {"max_price": NUMBER}, query=string()),
    tool("page_oncall", "", team=string(), message=string()),
    tool("order_pizza", "", toppings=array(string())),
    tool("book_hotel", "", city=string(), nights=integer()),
    tool("reset_password", "", username=string()),
    tool("enviar_pix", "Envia um Pix", chave=string(), valor=NUMBER),
    tool("agendar_consulta", "", especialidade=string(), data=DATE),
]


@pytest.mark.parametrize(
    ("prompt", "name", "arguments"),
    [
        (
            "Move $250.50 from checking to savings",
            "transfer_funds",
            {"from_account": "checking", "to_account": "savings", "amount": 250.5},
        ),
        ("Show my last 5 transactions", "list_transactions", {"limit": 5}),
        ("List my transactions since March 3, 2025", "list_transactions", {"since": "2025-03-03"}),
        ("I lost my card ending in 4821!", "freeze_card", {"last_four": "4821"}),
        ("Turn off the kitchen light", "switch_light", {"room": "kitchen", "on": False}),
        ("Turn on the porch light", "switch_light", {"room": "porch", "on": True}),
        ("Please restart nginx", "restart_service", {"service": "nginx"}),
        (
            "Scale the checkout deployment to 6 replicas in the prod namespace",
            "scale_deployment",
            {"deployment": "checkout", "replicas": 6, "namespace": "prod"},
        ),
        ('Open an issue titled "It fails" in acme/shop', "create_issue", {"repo": "acme/shop", "title": "It fails"}),
        ('Post "all done" to #releases', "post_message", {"channel": "#releases", "text": "all done"}),
        ("Find me wireless earbuds under $80", "search_products", {"query": "wireless earbuds", "max_price": 80}),
        ('Page the database team: "it is down"', "page_oncall", {"team": "database", "message": "it is down"}),
        ("A pizza with mushrooms and olives", "order_pizza", {"toppings": ["mushrooms", "olives"]}),
        ("Reset the password for jsmith", "reset_password", {"username": "jsmith"}),
        ("Vai chover em Recife?", "get_weather", {"city": "Recife"}),
        ("Manda um pix de R$ 45,90 para jo@exemplo.com", "enviar_pix", {"chave": "jo@exemplo.com", "valor": 45.9}),
        (
            "Quero agendar uma consulta de cardiologia para 12 de março de 2026",
            "agendar_consulta",
            {"especialidade": "cardiologia", "data": "2026-03-12"},
        ),
    ],
)
def test_values_are_found_in_plain_words(chat, prompt, name, arguments):
    assert calls_in(chat(prompt, tools=TOOLS)) == [(name, arguments)]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Book a hotel in Rome for 2 nights", "Actually make it 4", [("book_hotel", {"city": "Rome", "nights": 4})]),
        ("Book a hotel in Rome for 2 nights", "And in Oslo?", [("book_hotel", {"city": "Oslo", "nights": 2})]),
        ("Weather in Lyon?", "Same in fahrenheit", [("get_weather", {"city": "Lyon", "unit": "fahrenheit"})]),
        ("Restart nginx", "and redis?", [("restart_service", {"service": "redis"})]),
        ("Weather in Lyon?", "Now sing me a song", []),
    ],
)
def test_a_follow_up_changes_only_what_it_says(run, first, second, expected):
    history = []
    run(first, TOOLS, {}, history)
    rounds, _ = run(second, TOOLS, {}, history)
    assert [call for calls in rounds for call in calls] == expected


@pytest.mark.parametrize(
    "messages",
    [
        [("user", "What is the weather in Oslo?"), ("user", "Never mind. Tell me a joke.")],
        [("user", "What is the weather in Oslo? Forget it, say hello.")],
        [("system", "Use get_weather when it helps."), ("user", "Never mind. Tell me a joke.")],
        [("user", "Don't restart anything, just say hello.")],
    ],
)
def test_a_request_that_is_taken_back_calls_nothing(chat, messages):
    assert calls_in(chat([{"role": role, "content": text} for role, text in messages], tools=TOOLS)) == []


def test_the_system_prompt_gives_a_value_that_the_user_does_not(chat):
    system = {"role": "system", "content": "You work at the help desk. Current username: mlopez"}
    for prompt, username in (("Reset my password", "mlopez"), ("Reset the password for 'kim'", "kim")):
        reply = chat([system, {"role": "user", "content": prompt}], tools=TOOLS)
        assert calls_in(reply) == [("reset_password", {"username": username})]
