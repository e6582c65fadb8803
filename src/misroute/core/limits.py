"""Bounds on input, far above real use. docs/limits.md states them."""

MB = 1024 * 1024

FILE_BYTES = 32 * MB
REPORT_BYTES = 256 * MB
REQUEST_BYTES = 32 * MB  # of an application to its model
RESPONSE_BYTES = 16 * MB
NESTING = 64
VALUES = 2_000_000  # in one file or response; a YAML alias counts as all that it stands for
REPORT_VALUES = 12_000_000
SAMPLES = 1000
DETOURS = 1000
PATTERN_SECONDS = 2  # for one regular expression to search one text
