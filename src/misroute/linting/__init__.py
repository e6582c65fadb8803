"""What is wrong with tools and suites, found without asking a model."""
