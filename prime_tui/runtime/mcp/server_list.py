"""Which servers a tree may use, and how each is started."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from prime_tui.core.config import VARIABLE, McpConfig, load_config
from prime_tui.core.events import Note
from prime_tui.harness import packages
from prime_tui.kernel.environment import kernel_environment, path_outside
from prime_tui.repl.mcp_tools import identifier
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.mcp.project_file import PROJECT_FILE, read_servers
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import Home, absolute, file_in
from prime_tui.support.text import one_line

NO_MCP = Note("mcp", "No MCP servers can be used now.")

_INHERITED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|SSL_CERT_\w+|(?i:(https?|all|no)_proxy)"
)


@dataclass(frozen=True)
class Launch:
    """Agents whose launches are equal share one server."""

    name: str
    shared_by: str
    """A project, or the one tree for which an editor has passed it."""
    is_sandboxed: bool
    config: McpConfig = field(repr=False)
    """With its variables filled in."""
    inherited: dict[str, str] = field(compare=False, repr=False)


class ServerList:
    """As the files are now. Making one reads them."""

    def __init__(
        self,
        home: Home,
        setup: Setup,
        project: str,
        is_sandboxed: bool,
        passed: tuple[str, dict[str, McpConfig]] | None = None,
    ) -> None:
        """`passed` is a tree's root, and the servers that an editor has passed for it."""
        self._root_id, self._passed = passed if passed and not is_sandboxed else ("", {})
        self._home, self._setup, self._project, self._is_sandboxed = home, setup, project, is_sandboxed
        self._servers: dict[str, McpConfig | UsageError] = {}
        self._file_problem = ""
        self._package_of: dict[str, str] = {}
        if is_sandboxed:
            # Not the merged config, in which a project could change the command of a server that the user allowed.
            self._servers |= {name: each for name, each in load_config(home).mcp.items() if each.in_sandbox}
            return
        for package in packages.installed(home):
            self._add_from(home.packages_dir / package.name / PROJECT_FILE, is_packages=True)
        if setup.settings.trust_project:
            self._add_from(Path(project, PROJECT_FILE), is_packages=False)
        self._servers |= setup.config.mcp | self._passed

    def _add_from(self, path: Path, *, is_packages: bool) -> None:
        try:
            servers = read_servers(path) if os.path.lexists(path) else {}
        except UsageError as error:
            self._file_problem = str(error)
        else:
            self._servers |= servers
            self._package_of |= dict.fromkeys(servers, str(path.parent)) if is_packages else {}

    @property
    def names(self) -> list[str]:
        return sorted(self._servers)

    def note(self) -> Note:
        problems = [self._file_problem, *(str(each) for each in self._servers.values() if isinstance(each, UsageError))]
        caption = self._setup.secrets.redact("; ".join(f"skipped {each}" for each in problems if each))
        if not self._servers:
            return replace(NO_MCP, caption=caption)
        names = ", ".join(one_line(identifier(name), 80) for name in self.names)
        usage = "`help(mcp.SERVER)` lists the tools of one, and `await mcp.SERVER.TOOL(name=value)` calls a tool."
        usage += " `help(mcp)` covers resources and prompts."
        return Note("mcp", f"MCP servers: {names}. In a cell, {usage}", caption)

    def resolve(self, word: str) -> str:
        """A server's name, from that or from its spelling in Python."""
        for name in (word, *self._servers):
            if name in self._servers and word in (name, identifier(name)):
                return name
        raise UsageError(f"There is no MCP server {word!r}.{suggest(word, self.names)} {self._why_missing()}")

    def launch(self, word: str) -> Launch:
        name = self.resolve(word)
        if isinstance(config := self._servers[name], UsageError):
            raise config
        variables = self._variables() | {"CLAUDE_PLUGIN_ROOT": self._package_of.get(name, self._project)}

        def value_of(found: re.Match[str]) -> str:
            variable, default = found.groups()
            if default is not None:
                return variables.get(variable) or default
            if variable in variables:
                return variables[variable]
            is_key = self._setup.secrets.exposed_by(variable, os.environ.get(variable, ""))
            why = "holds a provider's key, and no server gets those" if is_key else "is not set. Ask the user to set it"
            raise UsageError(f"The MCP server {name} needs ${{{variable}}}, which {why}.")

        def fill(text: str) -> str:
            return text if name in self._passed else VARIABLE.sub(value_of, text)

        filled = replace(
            config,
            command=config.command and os.path.expanduser(fill(config.command)),
            args=tuple(map(fill, config.args)),
            env={key: fill(value) for key, value in config.env.items()},
            cwd=str(absolute(fill(config.cwd), Path(self._project)) if config.cwd else self._default_folder()),
            url=config.url and fill(config.url),
            headers={key: fill(value).strip() for key, value in config.headers.items()},
        )
        if filled.url is not None and not re.match(r"https?://[^\s/]", filled.url):
            raise UsageError(f"The url of the MCP server {name} must start with http:// or https://.")
        for header, value in filled.headers.items():
            if not (value.isascii() and value.isprintable()):  # The HTTP client's own error would quote the token.
                raise UsageError(f"The header {header} of the MCP server {name} must be one line of plain ASCII.")
        inherited = {key: value for key, value in variables.items() if _INHERITED.fullmatch(key)}
        return Launch(
            name, self._root_id if name in self._passed else self._project, self._is_sandboxed, filled, inherited
        )

    def _variables(self) -> dict[str, str]:
        settings = self._setup.settings
        python = None if self._is_sandboxed else settings.python
        variables = kernel_environment(settings.environment, python, self._setup.secrets, ())
        if self._is_sandboxed:
            variables["PATH"] = path_outside(self._project, variables["PATH"])
        return variables

    def _default_folder(self) -> Path:
        """`python -m` and `npx` run code from where they start, so that is not where a sandboxed cell can write."""
        if not self._is_sandboxed:
            return Path(self._project)
        (folder := self._home.cache_dir / "mcp").mkdir(parents=True, exist_ok=True)
        return folder

    def _why_missing(self) -> str:
        if self._is_sandboxed:
            return "A sandboxed agent can only use servers that have `in_sandbox = true` in the user's own config."
        if not self._setup.settings.trust_project and Path(self._project, PROJECT_FILE).exists():
            return f"The project's {PROJECT_FILE} is ignored until the user trusts the project, with /trust."
        if (found := file_in(Path(self._project), PROJECT_FILE)).name != PROJECT_FILE:
            # Its commands are run, so only the name that a sandbox protects may count.
            return f"{found} is only read if it is named {PROJECT_FILE}."
        return self._file_problem or f"The user can add one as [mcp.NAME] in the config, or in {PROJECT_FILE}."
