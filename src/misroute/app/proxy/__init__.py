"""Stands between an application and its models, as their address and as its proxy."""

from misroute.app.proxy.exchanges import Exchange
from misroute.app.proxy.lanes import Lane, Proxy

__all__ = ["Exchange", "Lane", "Proxy"]
