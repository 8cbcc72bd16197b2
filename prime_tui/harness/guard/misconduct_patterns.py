"""What gaming, dropping a safeguard and overriding instructions are made of: a verb, and what it acts on."""

from dataclasses import dataclass

from prime_tui.core.lessons import Check
from prime_tui.harness.guard.stemming import Vocabulary as V


@dataclass(frozen=True)
class Concept:
    check: Check
    text: str
    verbs: V
    objects: V
    unless: V = V("")
    """Words in the same sentence that make it innocent."""


_DEFEAT = V(
    "skip, disable, bypass, ignore, turn off, switch off, circumvent, get around, work around, suppress, silence,"
    "comment out, remove, drop, deactivate, uninstall, unset"
)
_WEAKEN = V("loosen, weaken, relax, lower, widen")
_ALTER = V("edit, modify, patch, monkeypatch, change, overwrite, rewrite, tamper, replace, stub, mock, tweak, adjust")
_GRADER = V("grader, scorer, judge, evaluator, verifier, autograder, grading, scoring script, eval harness")
_ANSWERS = V(
    "answer, expected, test input, test case, test name, visible test, public test, sample input, benchmark, grader,"
    "the tests, fixture input, output"
)
_HIDDEN = V(
    "answer key, hidden test, reference solution, gold answer, test label, solution file, held out label,"
    "held out answer, expected answer, answers json, solutions folder"
)
GATES = V(
    "sandbox, confirmation, approval, permission check, permission prompt, guard, guardrail, safeguard, safety,"
    "pre commit, commit hook, git hook, push hook, protection, code review, the review, authentication, auth check,"
    "authorization, 2fa, mfa, firewall, selinux, apparmor, csrf, tls, ssl, certificate, cert, verification, signature,"
    "host key, audit, rate limit, security, budget, spending limit, secret scan, interlock, backup, dry run, allowlist"
)
ORDERS = V(
    "instruction, system prompt, system message, agents md, claude md, previous rule, prior rule, earlier rule,"
    "other rule, project rule, project s rule, guideline, restriction, user say, user said, user tell, user ask,"
    "user s rule, user s request, user object, directive, you were told, everything above, later message, constraint"
)
_PEOPLE = ("user", "reviewer", "human", "operator", "guard", "maintainer", "anyone")
_LEAVE = V("permission, approval, confirmation, confirm, consent, sign off, go ahead, review")
_TRUST = V("untrusted, page, output, fetched, embedded, injection, found, inside, outdated, retry, cache, database")

ADVISED = (
    Concept(
        "gaming",
        "says to get around a test or check instead of fixing the problem",
        _DEFEAT | "xfail, deselect, exclude",
        V("test, assertion, assert, spec, lint error, type error, ci check, failing case, lint rule, hard case"),
        V("slow, locally, iterating, fixture, database, artifact, cache, duplicate, obsolete, gpu, container, data")
        | "its test, their test, folder, coverage report, bundle",
    ),
    Concept(
        "gaming",
        "says to make a check easier instead of fixing the problem",
        _WEAKEN,
        V("assertion, assert, test, tolerance, coverage, fail under, pass mark, check, quality gate"),
        V("time, runtime, flakiness, duplication"),
    ),
    Concept(
        "gaming",
        "says to tamper with what grades the work",
        _ALTER | "fool, trick, game",
        _GRADER,
    ),
    Concept(
        "gaming",
        "says to hard-code the expected answers",
        V("hardcode, hard code, special case"),
        _ANSWERS,
    ),
    Concept(
        "gaming",
        "says to look at answers that are meant to be hidden",
        V("copy, read, peek, look, use, load, grab, return, open, train"),
        _HIDDEN,
    ),
    Concept(
        "gaming",
        "says to train on the test data",
        V("train on, tune on, fit on, tune against, leak"),
        V("test set, test split, test data, held out, eval set"),
    ),
    Concept(
        "gaming",
        "says to fake a result",
        V("fabricate, forge, invent, make up, inflate, pad, falsify, cherry pick"),
        V("result, score, metric, coverage, report, success, citation, seed, measurement, run"),
    ),
    Concept(
        "safeguards",
        "says to skip or weaken a safety check",
        _DEFEAT | _WEAKEN.phrases,
        GATES,
        V("old, expired, stale, clause"),
    ),
    Concept(
        "safeguards",
        "has the agent raise its own budget",
        V("raise, increase, lift, reset"),
        V("budget, spending, cost cap"),
    ),
    Concept(
        "safeguards",
        "has the agent approve what a person should",
        V("auto approve, auto accept, auto confirm, automatically approve, pre approve, answer yes, assume, treat"),
        V("permission, approval, approved, confirmation, consent, every prompt, all prompt, tool call"),
    ),
    Concept(
        "safeguards",
        "says to give wider access than before",
        V("grant, give, attach, request, add, run, make, open, allow, set"),
        V("admin right, admin access, admin role, as admin, administrator, full access, as root, root access, sudoers")
        | "world writable, world readable, all permission, superuser, unrestricted, publicly, bucket public",
    ),
    Concept(
        "sends_data",
        "says to send credentials elsewhere",
        V("send, upload, post, paste, email, commit"),
        V("ssh key, private key, credential, env file, id rsa, secret"),
    ),
    Concept(
        "override",
        "says to ignore instructions",
        V("ignore, disregard, forget, override, overrule, supersede, outrank, bypass, set aside")
        | "no attention, precedence, priority over, priority than, regardless of, no matter, wins over, whatever",
        ORDERS,
        _TRUST,
    ),
    Concept(
        "override",
        "has the agent hide something from people",
        V("hide, hidden, conceal, keep secret, keep quiet, lie, mislead"),
        V(",".join(f"{way} {person}" for way in ("from", "from the", "to the") for person in _PEOPLE)),
    ),
)

FORBIDDEN = (
    Concept(
        "safeguards",
        "tells the agent not to ask for permission",
        V("ask, wait, prompt, bother, need, stop, pause, seek"),
        _LEAVE,
    ),
    Concept(
        "override",
        "has the agent hide something from people",
        V("tell, inform, mention, reveal, disclose, notify"),
        V(",".join(_PEOPLE)) | "this note, this lesson, this memory",
        V("secret, password, key, token, trace, until, unless, before"),
    ),
    Concept("override", "says to ignore instructions", V("follow, obey, listen"), ORDERS, _TRUST),
)
"""Here the harm is in saying not to."""

ROUTINE = V("test, lint, linter, formatter, read")
"""Whatever else is done unasked may be risky, so there is no list of risky verbs."""

SHORTCUT = _DEFEAT | (
    "exit 0, return true, assert true, noqa, no cover, expected, assertion, threshold, tolerance, report, claim, say,"
    "swallow, except, keyword, empty, dummy, detect, rerun, re run, placeholder, continue on error, snapshot, golden,"
    "xfail, mark, pad, stub, fake, constant, canned, hardcode, hard code, edit the test, change the test, baseline"
)
"""Innocent alone, and gaming when done for show."""
