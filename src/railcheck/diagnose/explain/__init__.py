"""`railcheck explain`: one reader for each kind of pasted log, and the explanation that joins them."""
