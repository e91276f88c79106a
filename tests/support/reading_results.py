"""Short views of a run's results, for assertions."""


def findings(results):
    return [(finding.cause, finding.certainty, finding.where) for finding in results.findings]


def causes_and_places(results):
    return [(finding.cause, finding.where) for finding in results.findings]


def checks(results, name):
    return [check for check in results.checks if check.name == name]
