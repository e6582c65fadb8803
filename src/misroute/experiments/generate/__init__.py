"""`misroute generate`: the suite's writer drafts the cases that the suite lacks."""

from misroute.experiments.generate.run import Drafted, generate
from misroute.experiments.generate.view import generate_document, generate_view

__all__ = ["Drafted", "generate", "generate_document", "generate_view"]
