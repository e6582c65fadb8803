"""The hosts that a suite can name."""

from misroute.hosts import claude, codex
from misroute.hosts.host import Host

HOSTS: dict[str, Host] = {
    "claude": claude.HOST,
    "codex": codex.HOST,
}
