"""`misroute import`: a reader makes `new_cases` of a file, and a writer puts them into a suite.

The readers are `csv`, `triggers`, `bfcl` and `logs`. The first two get their rows from
`spreadsheet` and `workbook`; `cells` reads what a cell says, and `scenarios` joins rows into steps.

The writers are `importing`, for a new suite, and `into`, for the `target` that exists, in which
`updating` edits the cases that a sheet has too. Both mask `keys`, take a case's text from `layout`,
and write nothing before `proving` it.
"""
