"""What the APIs have in common that sets a request's price: caching and service tiers."""
