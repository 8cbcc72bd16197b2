"""The sessions in a release's store. Together they leave a row in every table, and every kind of event."""

from prime_tui.api import Lesson, Options
from prime_tui.core import commands
from prime_tui.core.diffs import Comment
from prime_tui.core.events import AgentMessage, ApprovalAsked, Beat, ChildEnded, Compact, JobEnded, RunEnded, SideAnswer
from prime_tui.core.lessons import Trial
from prime_tui.kernel.snapshots import Snapshots
from prime_tui.store.sessions import new_id
from tests.support import Fail, Gate, Say, bodies, cell, until
from tests.support.agents import cast
from tests.support.lessons import memory, proposes

VARIABLES = """\
import json
prices = {"tea": 300, "cake": [450, 500]}
cakes = prices["cake"]
def total():
    return prices["tea"] + sum(cakes)
job = bash("echo counted", background=True)
await job
helper = await rlm("Check the prices.", name="helper")
await helper.result()"""
EXTENSION = """\
from prime_tui.extensions import command, status

@command
def stock(session, argument):
    return "Six cups."

@status
def hours(session):
    return "open"
"""
LESSONS = """\
rlm.harness.create_memory("Opening", "The shop opens at nine.")
rlm.harness.create_prompt_note("Brevity", "Answer in one line.", scope="project")
rlm.harness.create_subagent("Auditor", "Adds up the till.", global_=True)
rlm.harness.create_skill("double", "Doubles an order.", code="def run(n):\\n    return 2 * n\\n", test="assert run(2) == 4", evidence=[6])
await refine.wait()"""


async def ask(session, model, *steps, text="Go on."):
    model.will(*steps)
    await session.prompt(text)
    return await session.result()


async def order(session, command):
    await session.command(command)
    await session.result()


async def finished(client, shop, model):
    """A long session at rest, with a kernel snapshot, two branches, lessons in each state, and a fork."""
    session = await client.create(shop, Options(name="finished", thinking="low", budget_usd=5))
    await session.remember("Raise the price of tea.")
    change = cell("await edit('prices.txt', '250', '300')\nawait attach_image('logo.png')", thinking="One line.")
    refusal = Fail(400, "Invalid `signature` in `thinking` block", "invalid_request_error")
    await ask(session, model, change, refusal, "Tea is 300.", text="Raise the price of tea. @prices.txt @logo.png")
    await ask(session, model, "Coffee it is.", text="Sell coffee instead.")
    events = (await session.view()).events
    await session.past.label(events[-1].id, "coffee")
    await session.past.move(commands.MoveTo(next(each.id for each in events if isinstance(each.body, RunEnded))))

    await ask(session, model, cell(LESSONS), "Noted.")
    model.will(proposes(memory("Closing", "The shop closes at five.")))
    await order(session, commands.Refine("opening hours"))
    await session.harness.reject("r4", reason="Only for this shop.")
    trial = {"pairs": 2, "difference": 0.5, "low": -0.5, "high": 1.0, "token_change": 9.0, "cost_change": 0.01}
    await session.harness.record_trial(3, Trial(verdict="not shown", tasks="tasks.jsonl", time=1.0, **trial))
    await session.harness.add(Lesson("memory", "Currency", "The till takes pounds."), "project")
    await ask(session, model, "I see.")
    await session.harness.roll_back("r2", reason="It opens at ten.")

    await order(session, commands.RunShell("cat prices.txt"))
    await order(session, commands.SetThinking("off"))
    model.will("In pence.")
    await session.command(commands.Btw("In what unit?"))
    await until(lambda: bodies(session, SideAnswer))
    await ask(session, model, Fail(400, "prompt is too long: 100001 tokens > 100000 maximum"), "Tea went up.", "Fine.")
    model.will("Tea went up to 300.")
    await order(session, Compact("Keep the prices."))

    model.otherwise = cast(root=[cell(VARIABLES), "The prices are checked."])
    await ask(session, model, text="Check the prices.")
    last = (await session.view()).events[-3].id
    await until(lambda: max(Snapshots(client.home.session_dir(session.id)).saved()) >= last)
    await session.record_visit()
    await session.past.fork(name="fork")
    return session


async def gated(client, shop, model):
    """A goal that was met behind a gate, with approval, a heartbeat, a job's end and a child in a worktree."""
    session = await client.create(shop, Options(name="gated", approval="all"))
    model.will("There is none yet.")
    await session.schedules.add("in 1s", "Look at the menu.")
    await until(lambda: bodies(session, Beat))
    await session.result()
    await session.autonomy.turn_on(gates=["test -f prices.txt"], protect=["AGENTS.md"])
    work = "bash('true', background=True)\ndrafter = await rlm('Draft a menu.', name='drafter', worktree=True)\nawait goal.complete()"
    draft = "open('menu.txt', 'w').write('scones')\nawait agent_message.send('Drafted.')"
    model.otherwise = cast(root=[cell(work)], drafter=[cell(draft)])
    await session.goal.set("Draft a menu.")
    await until(lambda: bodies(session, ApprovalAsked))
    await session.command(commands.Approve("allow_all"))
    await session.result()
    await session.schedules.add("0 9 1 1 *", "Review the year.", label="yearly")


async def queued(client, shop, model, unloaded):
    """An agent whose process hung as it started a child, while every kind of message came for it."""
    session = await client.create(shop, Options(name="queued"))
    unloaded.add("late")
    work = """\
await rlm("Count the cups.", name="late")
await rlm("Count the plates.", name="early")
bash("echo washed", background=True)
import asyncio; await asyncio.Event().wait()"""
    model.otherwise = cast(root=[cell(work)], early=[cell("await agent_message.send('Six plates.')")])
    await session.prompt("Take stock.")
    await session.schedules.add("in 1s", "Look at the stock.")

    async def has_all():
        waiting = await client.store.read(lambda db: db.inbox.pending(session.id))
        return {AgentMessage, ChildEnded, JobEnded, Beat} <= {type(each.body) for each in waiting}

    await until(has_all, 60)
    await session.prompt("Count the spoons too.")
    await session.prompt("Then order more.", "follow_up")
    await session.command(Compact("Keep the counts."), queued=True)


async def ordered(client, shop, unloaded):
    """Agents that were sent every kind of command, and have yet to read them."""
    unloaded.update({"ordered", "doomed"})
    session = await client.create(shop, Options(name="ordered"))
    for command in (
        commands.Interrupt(),
        commands.Halt(),
        commands.Approve("deny", "Not today."),
        commands.KillJob(1),
        commands.RestartKernel(),
        commands.SetModel("local/other"),
        commands.SetThinking("high"),
    ):
        await session.command(command)
    await session.tree.set_approval("off")
    await session.command(commands.MoveTo((await session.view()).events[-1].id))
    await session.command(commands.FeatureCommand("stock"), queued=True)
    for command in (commands.RunShell("touch ordered"), commands.Btw("Why?"), commands.Refine(), commands.Stop()):
        await session.command(command, queued=True)
    doomed = await client.create(shop, Options(name="doomed"))
    await doomed.autonomy.turn_on(max_turns=5)
    await doomed.prompt("Never mind.")
    await doomed.command(commands.Delete())


async def streaming(client, shop, model):
    """A kernel that is alive on a gateway, and a run in the middle of a reply."""
    await ask(await client.create(shop, Options(name="remote", gateway="gpu")), model, cell("1"), "It is there.")
    session, gate = await client.create(shop, Options(name="streaming")), Gate()
    model.will(Say("The answer is", gate=gate))
    await session.prompt("What is the answer?")
    await until(gate.reached.is_set)
    await until(lambda: client.store.read(lambda db: (draft := db.drafts.get(session.id)) and draft.text))


async def asked(client, shop, model):
    """A checklist, an answer, a plan sent back, an extension's command and status, and a question that is still open."""
    (folder := client.home.config_dir / "extensions").mkdir()
    (folder / "stock.py").write_text(EXTENSION)
    session = await client.create(shop, Options(name="asked", thinking="high"))
    refusal = Fail(400, "adaptive thinking is not supported on this model", "invalid_request_error")
    work = """\
plan.set(["Ask", "Plan"])
await ask_user("Which cake?", ["lemon", "carrot"])
plan.done(1)
await plan.propose("Bake it.")"""
    model.will(refusal, cell(work), cell("print(await ask_user('How many?'))"))
    await session.run_command(commands.FeatureCommand("stock"))
    await session.extensions.refresh_status()
    await session.prompt("Plan a cake.")
    for answer in ("lemon", "Count them first."):
        await until(session.questions.waiting)
        await session.questions.answer(answer)
    await until(session.questions.waiting)


async def reviewed(client, shop, model):
    """Children in worktrees: one merged, one commented on and dismissed, and one deleted with its work kept."""
    session = await client.create(shop, Options(name="reviewed"))
    names = ("jam", "milk", "rolls")
    start = f"[await child.result() for child in [await rlm('List it.', name=n, worktree=True) for n in {names}]]"
    children = {name: [cell(f"open('{name}.txt', 'w').write('{name}')")] for name in names}
    model.otherwise = cast(root=[cell(start), cell("await rlm.child('jam').merge()")], **children)
    await ask(session, model, text="List the extras.")
    review = await client.reviews.of_agent(milk := await client.resume("milk"))
    await review.comment(Comment("milk.txt", 1, "+milk", "Say which milk."))
    await review.mark_reviewed()
    await client.inbox.dismiss(await client.inbox.find(milk.id, "dismiss"))
    await (await client.resume("rolls")).tree.delete()
    await client.agents.set_pinned([await session.info()], True)
    await client.agents.set_order("name")


async def studied(client, shop):
    """A study that has read the history and has yet to end, and an import that was cut short."""
    studies = client.studies(shop)
    study = await studies.begin(await studies.plan("history", ()))
    session = await client.resume("reviewed")
    read_to = {session.id: (await session.view()).events[-1].id}
    await client.store.write(lambda db: db.studies.mark_read(read_to))
    await client.store.write(lambda db: db.orphan_events.claim([new_id()], "import"))
    assert await studies.unfinished() == study
