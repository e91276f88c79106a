"""Write a run's reports into its folder."""

from pathlib import Path

from pydantic_core import to_json

from railcheck.measure.judged_run import JudgedRun
from railcheck.report import allure_results, rma, signoff
from railcheck.report.bundle_contents import contents_for, deserves_bundle
from railcheck.report.results import Results


def write_reports(results: Results, judged: JudgedRun, folder: Path) -> None:
    for finding in filter(deserves_bundle, results.findings):
        bundle = rma.write_bundle(contents_for(finding, results, judged), results, folder)
        finding.bundles.append(bundle.relative_to(folder).as_posix())
    (folder / "results.json").write_bytes(to_json(results, indent=1))
    signoff.write(results, folder / "index.html")
    allure_results.complete(results, folder / allure_results.UNFINISHED)
