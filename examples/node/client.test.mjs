// Start `mockmodel serve`, then run `node --test`. MOCKMODEL_URL names a mock at another address.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import test from "node:test";
import { ask } from "./client.mjs";

const server = process.env.MOCKMODEL_URL ?? "http://127.0.0.1:8000";

// Each test has a scope of its own, and fails if what it set up was never used.
function withMock(body) {
  return async () => {
    const url = `${server}/scope/${randomUUID()}`;
    const control = async (action, json) => {
      const options = json && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(json) };
      const response = await fetch(`${url}/_mock/${action}`, options);
      const answer = await response.json();
      assert.ok(response.ok, answer.error?.message);
      return answer;
    };
    await body(`${url}/v1`, control);
    const verification = await control("verify");
    assert.ok(verification.ok, JSON.stringify(verification));
  };
}

test("a scripted answer", withMock(async (baseUrl, control) => {
  await control("rules", { rules: [{ when: { user_contains: "refund" }, reply: "Your refund is on its way." }] });
  assert.equal(await ask(baseUrl, "Where is my refund?"), "Your refund is on its way.");
}));

test("a stream that ends early is not taken for an answer", withMock(async (baseUrl, control) => {
  await control("faults", { faults: ["early_end:after=3"] });
  await assert.rejects(ask(baseUrl, "Hello"), /no whole answer/);
  const { requests } = await control("requests");
  assert.deepEqual(requests.map((request) => request.delivered.tokens), [3]);
}));
