"""Every feature of a session. To add one, subclass `Feature` in a folder of its own, and list it here."""

from prime_tui.runtime.approvals.feature import Approvals
from prime_tui.runtime.children.messages import Messages
from prime_tui.runtime.children.spawning import Children
from prime_tui.runtime.extensions.feature import Extensions
from prime_tui.runtime.feature import Feature
from prime_tui.runtime.goals.feature import Goals
from prime_tui.runtime.history.feature import History
from prime_tui.runtime.jobs.feature import Jobs
from prime_tui.runtime.learning.harness_calls import HarnessCalls
from prime_tui.runtime.learning.lesson_delivery import LessonDelivery
from prime_tui.runtime.learning.noticing import Noticing
from prime_tui.runtime.learning.refiner import Refiner
from prime_tui.runtime.mcp.feature import Mcp
from prime_tui.runtime.plans.feature import Plans
from prime_tui.runtime.queries.feature import Queries
from prime_tui.runtime.questions.feature import Questions
from prime_tui.runtime.schedules.feature import Heartbeats
from prime_tui.runtime.session.briefing import Briefing
from prime_tui.runtime.session.kernel_control import KernelControl
from prime_tui.runtime.variables.feature import Variables
from prime_tui.runtime.web.feature import Web
from prime_tui.runtime.workspace.rewind import Rewind
from prime_tui.runtime.workspace.set_up_and_commit import Workspace

FEATURES: tuple[type[Feature], ...] = (
    Workspace,  # It is first, since the others read the files that it readies.
    KernelControl,
    Rewind,  # A prompt's checkpoint is saved before the user is asked to approve a cell.
    Questions,
    Plans,
    Briefing,  # What agents of one project share comes first in a request, where it is cached for all.
    Extensions,
    Mcp,
    Approvals,  # The user is not asked about a cell that plan mode or a hook refuses.
    Children,
    Messages,
    Jobs,
    Variables,
    History,
    Queries,
    Web,
    HarnessCalls,
    LessonDelivery,
    Refiner,
    Noticing,
    Heartbeats,
    Goals,  # It is last, since it judges a run when all else is done.
)
