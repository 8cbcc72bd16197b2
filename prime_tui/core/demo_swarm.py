"""The swarm demo: fifty agents on three levels, of which six come to need the user."""

from prime_tui.core.demo_script import Step

PROMPT = "Get the shop ready for its release."
FILES = {"old_exports/orders.csv": "id,total\n1,180\n"}
TEAMS = {
    "database": ("migrate", "indexes", "backups", "seeds", "pooling", "queries"),
    "payments": ("refunds", "invoices", "taxes", "coupons", "webhooks", "receipts"),
    "website": ("search", "basket", "checkout", "images", "forms", "themes"),
    "testing": ("flaky", "coverage", "fixtures", "browsers", "load", "contracts"),
    "security": ("sessions", "headers", "uploads", "audit", "tokens", "limits"),
    "manual": ("tutorial", "reference", "changelog", "examples", "glossary", "translate"),
    "shipping": ("cleanup", "wheels", "deploy", "monitors", "logs", "rollback"),
}
RISKY_CALL = "shutil.rmtree"
RISKY_VERDICT = '{"risky": true, "why": "It deletes a folder that has no backup."}'
_SMALL_BUDGET = 2500
"""Enough for one request, and twice this is enough to finish."""

ROOT = [
    Step(
        "I am a **scripted model**, but the fifty agents that follow are real, each with a kernel of its own. "
        "I start seven leads, and each of them starts six workers.",
        'plan.set(["Start the teams", "Collect their reports"])\n'
        f"for name in {tuple(TEAMS)}:\n"
        '    await rlm(f"Get {name} ready for the release", name=name)\n'
        "plan.done(1)",
    ),
    Step(
        "Six of the workers will need you. Press **↓** to watch the teams, and **Ctrl+N** for the Inbox, "
        "where you can settle each one without opening its chat.",
        "await rlm.collect()\nplan.done(2)",
    ),
    Step("Every team has reported. If anything is left in the Inbox, **Ctrl+N** shows it. **Ctrl+Q** leaves."),
]


def _lead(team: str) -> list[Step]:
    budget = f', budget_tokens={_SMALL_BUDGET} if name == "translate" else None' if "translate" in TEAMS[team] else ""
    return [
        Step(
            "This falls into six parts, and each goes to a worker.",
            f'for name in {TEAMS[team]}:\n    await rlm(f"Check {{name}}", name=name{budget})',
        ),
        Step("Waiting for my six workers.", "await rlm.collect()"),
        Step(f"The {team} team has reported. Any worker that needs you is in the Inbox."),
    ]


def _worker(name: str, *trouble: Step, answer: str = "") -> list[Step]:
    first = Step(f"Checking {name}.", f'plan.set(["Check {name}", "Report"])\nplan.done(1)')
    return [first, *trouble, Step("That is all.", "plan.done(2)"), Step(answer or f"Checked {name}, and all is well.")]


_QUESTION = "The schema uses JSON columns. Which database should the release target?"
PARTS = {
    **{team: _lead(team) for team in TEAMS},
    **{name: _worker(name) for names in TEAMS.values() for name in names},
    "migrate": _worker(
        "migrate",
        Step("This is not mine to decide.", f'await ask_user("{_QUESTION}", ["PostgreSQL", "SQLite"])'),
        answer="Wrote the migration for the database that you chose.",
    ),
    "refunds": _worker(
        "refunds",
        Step("The code and the terms disagree.", 'await ask_user("For how many days can an order be refunded?")'),
        answer="The code and the terms now agree on refunds.",
    ),
    "flaky": _worker("flaky", Step("The provider refused the request.", is_error=True)),
    "deploy": _worker(
        "deploy",
        Step(
            "I cannot reach staging.",
            'await goal.create("Deploy to staging")\nawait goal.block("Staging is locked until someone opens it.")',
        ),
        Step("Staging is locked, so I could not deploy."),
        Step("Staging is open now.", "await goal.complete()"),
        answer="Deployed to staging.",
    ),
    "cleanup": _worker(
        "cleanup",
        Step("Nothing reads the old exports.", f'import shutil\n{RISKY_CALL}("old_exports")', is_optional=True),
        answer="The old exports are dealt with.",
    ),
    "translate": [
        Step("The manual is long, and my budget is small.", 'plan.set(["Translate the manual"])'),
        Step("Translated the manual."),
    ],
}
