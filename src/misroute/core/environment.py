"""Keeps the environment's variables in place while a thread lists them."""

import threading

# Listing `os.environ` raises if a variable vanishes meanwhile, and pytest removes one in every
# teardown. So a teardown holds this, as does whatever may list them in the background.
ENVIRONMENT_LOCK = threading.RLock()
