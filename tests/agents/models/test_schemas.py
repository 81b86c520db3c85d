import json
from typing import Literal

from pydantic import BaseModel, Field

from support.asking import REQUEST, RSI, SCHEMA
from tradetrial.agents.models import schemas
from tradetrial.agents.models.adaptation import adapt_request, read_reply
from tradetrial.agents.models.capabilities import Capabilities
from tradetrial.agents.models.journal import SavedReply


class Order(BaseModel):
    action: Literal["buy", "hold"]
    weight: float | None = None


class Proposal(BaseModel):
    reasoning: str = Field(max_length=80)
    confidence: float = Field(gt=0, le=1)
    orders: list[Order] = Field(min_length=1)
    tags: list[str] = []


def test_strict_schemas_require_everything_and_allow_nothing_else():
    schema, nullable = schemas.strict(Proposal.model_json_schema())
    for part in (schema, schema["$defs"]["Order"]):
        assert part["required"] == list(part["properties"])
        assert part["additionalProperties"] is False
    assert nullable == {"tags"}
    assert "default" not in json.dumps(schema)


def test_a_free_form_object_is_sent_without_the_strict_flag():
    assert schemas.strict({"type": "object", "properties": {"any": {"type": "object"}}}) is None


def test_a_null_that_strictness_forced_is_taken_out_again():
    capabilities = Capabilities(strict=True)
    assert (
        adapt_request(REQUEST, capabilities)[1]["response_format"]["json_schema"]["strict"] is True
    )
    reply = read_reply(SavedReply(text='{"action": "buy", "note": null}'), REQUEST, capabilities)
    assert json.loads(reply.text) == {"action": "buy"}


def test_bounds_are_added_only_where_there_are_none():
    parts = schemas.bounded(Proposal.model_json_schema(), 300)["properties"]
    assert parts["reasoning"]["maxLength"] == 80
    assert parts["tags"]["maxItems"] == schemas.MAX_ITEMS
    assert parts["tags"]["items"]["maxLength"] == 300


def test_the_plain_answer_stays_a_choice_beside_emulated_tools():
    assert schemas.or_tool_call(SCHEMA, [RSI])["anyOf"][0] == SCHEMA
    assert "Order" in schemas.or_tool_call(Proposal.model_json_schema(), [RSI])["$defs"]


def test_the_stand_in_fits_the_schema_and_holds():
    schema = Proposal.model_json_schema()
    assert Proposal(**schemas.plainest(schema, schema)).orders == [Order(action="hold")]
