"""One small emulator per program. `registry` lists them."""
