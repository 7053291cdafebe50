"""What all requests to one running mock share."""

from msgspec import Struct

from mockmodel.model import Model
from mockmodel.replies.drafts import Drafts
from mockmodel.server.access import Access
from mockmodel.server.relay import Relay
from mockmodel.server.scopes import Scopes


class Mock(Struct, kw_only=True):
    model: Model
    drafts: Drafts
    scopes: Scopes
    access: Access
    relay: Relay | None
    checks: bool
