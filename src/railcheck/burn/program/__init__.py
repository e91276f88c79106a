"""What runs on the node. It needs only the standard library of Python 3.6, hence the quoted annotations.

`script` joins the modules into one file, so they import each other by name and on one line.
"""
