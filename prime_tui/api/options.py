"""The flags of a session, and how they become the settings that its tree stores."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.core.config import Approval, Config, Limits
from prime_tui.core.lessons import Edit
from prime_tui.core.thinking import ThinkingLevel
from prime_tui.kernel.environment import find_python, storable_environment
from prime_tui.kernel.sandbox import check_workspace, find_bubblewrap
from prime_tui.runtime.base.location import best_plan_mode
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.kernels import gateways
from prime_tui.runtime.state.settings import set_limits, set_model, set_plan_mode
from prime_tui.runtime.variables.context_file import check_context
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.trees import TreeSettings
from prime_tui.support.codec import ShapeError, from_plain, to_plain
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home, project_root, repository_of

MAX_SYSTEM_PROMPT = 100_000


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's flags. None leaves a choice to the config, or as a resumed session has it."""

    name: str | None = None
    model: str | None = None
    thinking: ThinkingLevel | None = None
    python: str | None = None
    trust_project: bool = False
    no_harness: bool = False
    lessons: tuple[int, ...] | None = None
    """For an evaluation: the ids of the only versions that it is given. What it learns stays in its own tree."""
    drafts: tuple[Edit, ...] = ()
    """For an evaluation: changes to `lessons` that it is to try."""
    copy_of: str | None = None
    """For an evaluation: the project that its directory is a copy of. That project's imports resolve in the copy."""
    hide: tuple[str, ...] = ()
    """For an evaluation: more paths that its sandbox hides."""
    approval: Approval | None = None
    sandbox: bool = False
    plan: bool = False
    gateway: str | None = None
    context: str | None = None
    append_system_prompt: str | None = None
    max_depth: int | None = None
    max_agents: int | None = None
    max_requests: int | None = None
    budget_tokens: int | None = None
    budget_usd: float | None = None

    def applied_to(self, limits: Limits) -> Limits:
        given = {name: value for name in to_plain(limits) if (value := getattr(self, name)) is not None}
        try:
            return from_plain(Limits, to_plain(limits) | given)
        except ShapeError as error:
            raise UsageError(f"--{str(error).replace('_', '-', 1)}") from None


def setup_for_new(home: Home, folder: Path, options: Options) -> Setup:
    project = project_root(folder)
    chosen = TreeSettings(trust_project=options.trust_project, no_harness=options.no_harness, lessons=options.lessons)
    setup = Setup.load(home, chosen, project, filter(None, [options.model]))
    settings = replace(
        setup.settings,
        python=find_python(
            folder, options.python or setup.config.kernel.python, os.environ, is_trusted=options.trust_project
        ),
        system_prompt=setup.secrets.redact(_added_to_prompt(options, "")),
        drafts=options.drafts,
        copy_of=options.copy_of,
        environment=storable_environment(os.environ, setup.secrets),
        approval=options.approval or setup.config.approval,
        context=options.context and check_context(options.context),
        plan_mode=best_plan_mode(home, project, options.gateway) if options.plan else None,
    )
    return replace(setup, settings=_placed(settings, options, setup.config, project, home, is_new=True))


def change_session(db: Tables, home: Home, session: SessionInfo, options: Options, folder: Path | None) -> SessionInfo:
    """Apply the flags to a session that is resumed, and move it to `folder`."""
    settings = db.trees.settings(session.root_id)
    needs_new_kernels = folder or options.python or options.context or _moves_kernels(options, settings)
    if needs_new_kernels and (pid := db.trees.owner(session.root_id)):
        raise UsageError(
            f"{session.name} is open in process {pid}. Leave it there before changing where or on what it works."
        )
    project = project_root(folder) if folder else Path(session.project)
    stays = repository_of(project) == repository_of(session.project)
    is_trusted = settings.trust_project if stays else db.projects.is_trusted(repository_of(project))
    trusts_extensions = settings.trust_extensions if stays else db.projects.trusts_extensions(repository_of(project))
    settings = replace(
        settings,
        trust_project=bool(is_trusted or options.trust_project),
        trust_extensions=bool(trusts_extensions or options.trust_project),
        system_prompt=db.redact(_added_to_prompt(options, settings.system_prompt)),
        no_harness=settings.no_harness or options.no_harness,
        approval=options.approval or settings.approval,
        context=check_context(options.context) if options.context else settings.context,
    )
    config = Setup.load(home, settings, project).config
    if folder:
        db.sessions.update(session.id, cwd=str(folder), project=str(project))
    if folder or options.python:
        python = find_python(
            folder or Path(session.cwd),
            options.python or config.kernel.python,
            os.environ,
            is_trusted=settings.trust_project,
        )
        settings = replace(settings, python=python)
    db.trees.save_settings(session.root_id, _placed(settings, options, config, project, home, is_new=False))
    if (limits := options.applied_to(db.trees.limits(session.root_id))) != db.trees.limits(session.root_id):
        set_limits(db, session.root_id, limits)
    if options.plan:
        set_plan_mode(db, session, best_plan_mode(home, project, db.trees.settings(session.root_id).gateway))
    if options.name is not None:
        db.sessions.rename(session.id, options.name)
    model, thinking = options.model or session.model, options.thinking or session.thinking
    if (model, thinking) != (session.model, session.thinking):
        config.split_model(model)
        set_model(db, session, model, thinking)
    return db.sessions.get(session.id)


def _added_to_prompt(options: Options, before: str) -> str:
    text = before if options.append_system_prompt is None else options.append_system_prompt
    if len(text) > MAX_SYSTEM_PROMPT:
        raise UsageError(f"--append-system-prompt takes at most {MAX_SYSTEM_PROMPT:,} characters.")
    return text.encode(errors="replace").decode().strip()


def _moves_kernels(options: Options, settings: TreeSettings) -> bool:
    is_elsewhere = options.gateway is not None and gateways.without_token(options.gateway) != settings.gateway
    return is_elsewhere or (options.sandbox and not settings.sandbox)


def _placed(
    settings: TreeSettings, options: Options, config: Config, project: Path, home: Home, *, is_new: bool
) -> TreeSettings:
    """Where a tree's kernels run. A sandbox is never lifted: its snapshots hold code that only it may load."""
    if options.gateway is not None:
        settings = replace(settings, gateway=gateways.without_token(options.gateway))
        gateways.find_gateway(settings.gateway or "", config)
    if not settings.sandbox and (options.sandbox or (is_new and config.sandbox.enabled)):
        find_bubblewrap()
        check_workspace(project, home)
        settings = replace(
            settings, sandbox=replace(config.sandbox, enabled=True, hide=(*config.sandbox.hide, *options.hide))
        )
    if settings.gateway and settings.sandbox:
        raise UsageError("The sandbox does not reach other machines, so it cannot be used with --gateway.")
    if settings.gateway and settings.context and os.path.isdir(settings.context):
        raise UsageError("Only a file can be sent to a gateway as --context, not a folder.")
    return settings
