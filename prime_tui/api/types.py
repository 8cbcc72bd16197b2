"""The rows and errors that front ends meet in the API, beyond the public ones. These may change in any release."""

from prime_tui.harness.blame import Blame as Blame
from prime_tui.harness.rollback import Settlement as Settlement
from prime_tui.harness.rollback import Step as Step
from prime_tui.harness.skill_sync import SkillListing as SkillListing
from prime_tui.providers.catalog import Offer as Offer
from prime_tui.providers.errors import ProviderError as ProviderError
from prime_tui.providers.types import Endpoint as Endpoint
from prime_tui.providers.types import ModelSpec as ModelSpec
from prime_tui.runtime.base.setup import Setup as Setup
from prime_tui.store.agent_list import AgentList as AgentList
from prime_tui.store.agent_list import AgentQuery as AgentQuery
from prime_tui.store.agent_list import AgentRow as AgentRow
from prime_tui.store.branches import EventTree as EventTree
from prime_tui.store.inbox import Payload as Payload
from prime_tui.store.jobs import Job as Job
from prime_tui.store.ledger import Entry
from prime_tui.store.ledger import Miss as Miss
from prime_tui.store.ledger import MissCause as MissCause
from prime_tui.store.refinements import Attention as Attention
from prime_tui.store.sessions import WorkSummary as WorkSummary

LedgerEntry = Entry
