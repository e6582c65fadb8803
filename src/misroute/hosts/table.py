"""The hosts that a suite can name."""

from misroute.hosts import codex
from misroute.hosts.host import Host

HOSTS: dict[str, Host] = {
    "codex": codex.HOST,
}
