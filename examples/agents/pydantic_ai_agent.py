"""A pydantic-ai agent with two tools and typed output. Nothing in it knows about the mock."""

import os

from pydantic import BaseModel, Field
from pydantic_ai import Agent


class TripAdvice(BaseModel):
    city: str
    temperature: float
    population: int
    advice: str
    rating: int = Field(ge=1, le=5)


agent = Agent(os.environ["MODEL"], output_type=TripAdvice, instructions="You help people plan trips.")


@agent.tool_plain
def get_weather(city: str) -> dict[str, float | str]:
    """Get the current weather in a city."""
    print(f"get_weather({city!r})")
    return {"temperature": 19.5, "sky": "clear"}


@agent.tool_plain
def get_population(city: str) -> int:
    """Get the number of people who live in a city."""
    print(f"get_population({city!r})")
    return 231_800


if __name__ == "__main__":
    print(repr(agent.run_sync("What are the weather and the population in Porto?").output))
