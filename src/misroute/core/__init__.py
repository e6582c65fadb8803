"""The nouns that every layer shares: tools, cases, answers, results and errors."""
