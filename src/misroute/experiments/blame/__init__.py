"""`blame`: asks the model which edit broke which case.

run        the way in: chooses the broken cases, plays them, and keeps the findings for `diff`
diagnosis  the four stages of a case, and its conclusion
search     finds a smallest mixture that breaks a case, the most suspect edits first
mixtures   the base with some of the edits made
view       what was found, for reading and as JSON
"""
