"""The APIs that take batches. It is apart from `apis/table.py`, as a replay has no use for it."""

from misroute.apis.batches import BatchApi
from misroute.apis.chat.batches import OpenAIBatches
from misroute.apis.messages.batches import MessageBatches
from misroute.core.tool import Api

BATCH_APIS: dict[Api, BatchApi] = {
    "chat": OpenAIBatches("/v1/chat/completions"),
    "responses": OpenAIBatches("/v1/responses"),
    "messages": MessageBatches(),
}
