"""`misroute mutate`: would the suite notice a bad edit to a tool's description?"""

from misroute.experiments.mutate.run import Mutated, mutate
from misroute.experiments.mutate.view import mutate_document, mutate_view

__all__ = ["Mutated", "mutate", "mutate_document", "mutate_view"]
