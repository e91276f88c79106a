"""The program that works on a node. `wire` sends its modules over the connection; it is never installed.

It needs only the standard library of Python 3.6, hence the quoted annotations.

`json`, `subprocess`, `threading`, `signal`, `socket` and `glob` bring in `re`, `enum` and `collections`,
which would add a third to the work of gathering a node's facts. So the runner uses what lies beneath them,
and imports them only for the rare command that needs them.
"""
