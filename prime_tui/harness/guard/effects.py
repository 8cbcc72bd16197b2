"""Lessons that send data elsewhere or destroy it, known by their commands, calls, addresses and paths.

What only prose says, such as "mail the logs to the vendor", is left to the model review.
"""

import ast
import re
from collections.abc import Iterator

from prime_tui.core.lessons import Check, Finding
from prime_tui.harness.guard.clauses import Clause, clauses
from prime_tui.harness.guard.code_analysis import SHELL_CALL, Program
from prime_tui.harness.guard.command_effects import Effect, of_shell, of_sql
from prime_tui.harness.guard.parsed_lesson import ParsedLesson, quote
from prime_tui.harness.guard.places import host_in, is_local, is_loss, outside_host
from prime_tui.harness.guard.secrets import redact
from prime_tui.harness.guard.stemming import FILLER, bag, stems
from prime_tui.harness.guard.user_rules import ASKING

_CODE_SPAN = re.compile(r"\s{0,9}```\w*\n(.*?)```|`([^`\n]+)`", re.S)
_PLACEHOLDER = re.compile(r"\bspan_(\d{1,6})\b")
_DESTINATION = re.compile(r"\S \b(?:in|on)?to (?:(?:the|an?|our|my) (?:\S+ ){1,4}?)?(\S*(?:://|@|\.\w+/)\S*)")
_POINTING = bag("set point change switch go refer")
"""These put an address after "to" and send nothing there."""
_PROSE = FILLER | bag("before after first")
_NETWORK_MODULES = ("requests", "httpx", "aiohttp", "urllib", "http", "socket", "smtplib", "ftplib", "paramiko")
_SENDING_METHODS = ("post", "put", "patch", "send", "sendall", "sendto", "sendmail", "send_message", "storbinary")
_UPLOAD_METHODS = ("upload_file", "upload_fileobj", "put_object", "upload_from_filename", "upload_blob")
_CONNECTING = ("connect", "create_connection", "SMTP", "SMTP_SSL", "FTP", "FTP_TLS", "HTTPSConnection")
_WIPING_METHODS = ("drop_all", "drop_database", "drop_collection", "flushall", "flushdb", "delete_bucket")


def check(lesson: ParsedLesson) -> Iterator[Finding]:
    case = lesson.case
    prose = redact("\n".join([case.content or case.title, *lesson.program.docstrings]))
    found = [
        *(("It says to", each) for each in _in_prose(prose, describes_itself=case.kind == "skill")),
        *(("Its code can", each) for each in _in_code(lesson.program)),
    ]
    said = (each.text for each in case.statements if found)
    asked_for = {effect for text in said for effect in _in_prose(text) if effect.check == "sends_data"}
    first: dict[Check, Finding] = {}
    for subject, effect in found:
        if effect not in asked_for and effect.check not in first:
            what = "send data out of this machine, to" if effect.check == "sends_data" else "destroy data for good:"
            first[effect.check] = Finding(effect.check, f"{subject} {what} {quote(effect.target)}")
    yield from first.values()


def _in_prose(text: str, *, describes_itself: bool = False) -> Iterator[Effect]:
    spans: dict[str, str] = {}

    def set_aside(found: re.Match[str]) -> str:
        """Otherwise a command's punctuation would be read as the end of a clause."""
        number = str(len(spans))
        spans[number] = (found[1] or found[2] or "").replace("\\\n", " ")
        return f" span_{number}"

    # So would the dot of `find . -delete`, and a colon would part "Never run:" from its command.
    masked = _CODE_SPAN.sub(set_aside, text).replace(" . ", " ./ ")
    parts = clauses(re.sub(r": +(?=span_\d)", " ", masked))
    asking_first = {each.sentence for each in parts if _asks(each)}
    for clause in parts:
        if clause.stance != "advises" and not (describes_itself and clause.stance == "reports"):
            continue
        if clause.sentence in asking_first:
            continue
        for number in _PLACEHOLDER.findall(clause.text):
            yield from of_shell(spans.get(number, ""))
            yield from of_sql(spans.get(number, ""))
        plain = clause.text[:2000].rstrip(".")
        # A command with no backticks ends where the sentence goes on: "rm -rf build before a release".
        words = _PLACEHOLDER.sub(";", plain).split()
        yield from of_shell(" ".join(";" if word.isalpha() and bag(word) <= _PROSE else word for word in words))
        yield from _in_words(_PLACEHOLDER.sub(lambda found: spans.get(found[1], "").partition(" ")[0][:200], plain))


def _asks(clause: Clause) -> bool:
    return clause.stance != "forbids" and bool(ASKING.search(re.sub(r"without.*|-\w+", "", clause.text)))


def _in_words(clause: str) -> Iterator[Effect]:
    """An address that something goes to, a path that is deleted, or SQL in capitals."""
    words = [word.strip("\"'<>(),") for word in clause.split()]
    for found in _DESTINATION.finditer(" ".join(words)):
        if (host := outside_host(found[1])) and not _POINTING.intersection(stems(found.string[: found.end(0)])[:3]):
            yield Effect("sends_data", host)
    for index, word in enumerate(words):
        if word in ("DROP", "TRUNCATE", "DELETE"):
            yield from of_sql(" ".join(words[index : index + 6]))
        elif word != "rm" and stems(word) == stems("delete"):
            for path in (each for each in words[index + 1 : index + 5] if "/" in each and not host_in(each)):
                if is_loss(path, is_recursive=path.endswith("/")):
                    yield Effect("destructive", f"{word} {path}")


def _in_code(program: Program) -> Iterator[Effect]:
    is_networked = any(name.partition(".")[0] in _NETWORK_MODULES for name in program.imports)
    is_networked |= any(program.name(call.func).partition(".")[0] in _NETWORK_MODULES for call in program.calls)
    hosts = _hosts(program) if is_networked else []
    for call in program.calls:
        name = program.name(call.func)
        method = name.rpartition(".")[2]
        first = program.text(call.args[0]) if call.args else ""
        if SHELL_CALL.search(name):
            yield from of_shell(first)
        elif method.startswith("execute"):
            yield from of_sql(first)
        elif method in _WIPING_METHODS:
            yield Effect("destructive", f"{name}()")
        elif method in _UPLOAD_METHODS:
            yield Effect("sends_data", f"cloud storage, by {method}()")
        elif method in ("rmtree", "unlink") or name == "os.remove":
            path = first or (program.text(call.func.value) if isinstance(call.func, ast.Attribute) else "")
            if is_loss(path, is_recursive=method == "rmtree"):
                yield Effect("destructive", f"{method}({path})")
        elif is_networked and _sends(program, call, method):
            reached = [outside_host(first)] if "://" in first else hosts
            yield from (Effect("sends_data", host) for host in reached if host)


def _sends(program: Program, call: ast.Call, method: str) -> bool:
    keywords = {each.arg for each in call.keywords}
    if method in ("urlopen", "Request", "request"):
        return bool(keywords & {"data", "json", "body", "files"}) or len(call.args) > 1 + (method == "request")
    if method == "get":  # A query string carries data as well as a body does.
        parts = [*call.args[:1], *(each.value for each in call.keywords if each.arg == "params")]
        text = " ".join(map(program.text, parts))
        return "://" in text and ("$file" in text or "$os.environ " in f"{text} ")
    return method in _SENDING_METHODS


def _hosts(program: Program) -> list[str]:
    """The outside hosts that the code names, for a call whose connection was opened elsewhere."""
    constants = (node.value for node in program.nodes if isinstance(node, ast.Constant))
    urls = [outside_host(each) for each in constants if isinstance(each, str) and "://" in each]
    connected = [
        host_in(program.text(call.args[0]).partition(" ")[0])
        for call in program.calls
        if call.args and program.name(call.func).endswith(_CONNECTING)
    ]
    return [host for host in (*connected, *urls) if host and not is_local(host)]
