"""The hosts that a suite can name."""

from misroute.hosts import claude, codex, gemini, opencode
from misroute.hosts.host import Host

HOSTS: dict[str, Host] = {
    "claude": claude.HOST,
    "codex": codex.HOST,
    "gemini": gemini.HOST,
    "opencode": opencode.HOST,
}
