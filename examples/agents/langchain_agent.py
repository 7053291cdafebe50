"""A LangChain agent with two tools and typed output. Nothing in it knows about the mock."""

import os

from langchain.agents import create_agent
from pydantic import BaseModel, Field


class OrderSummary(BaseModel):
    order_id: str
    status: str
    refundable: bool
    priority: int = Field(ge=1, le=3)
    reply: str


def get_order(order_id: str) -> dict[str, str]:
    """Look up an order."""
    print(f"get_order({order_id!r})")
    return {"status": "delayed"}


def check_refund(order_id: str) -> dict[str, bool]:
    """Check whether an order can be refunded."""
    print(f"check_refund({order_id!r})")
    return {"refundable": True}


agent = create_agent(os.environ["MODEL"], [get_order, check_refund], response_format=OrderSummary)

if __name__ == "__main__":
    question = {"role": "user", "content": "Where is order A-4417, and can I get a refund?"}
    print(repr(agent.invoke({"messages": [question]})["structured_response"]))
