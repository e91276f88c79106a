from railcheck.diagnose.causes.cause import Cause

NODE_CAUSES: dict[str, Cause] = {}
