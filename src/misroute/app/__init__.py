"""An application as a source: misroute starts it, and takes the request that it sends."""
