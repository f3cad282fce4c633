"""E2B's own tests of its SDKs, unchanged, from ../shared."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest
from e2b_support import sdk_variables
from harness import SHARED
from sandbox_support import serving

FOLDER = SHARED / "e2b-tests"
VERSIONS_OF_THE_TESTS = ["e2b==2.45.1", "e2b-code-interpreter==2.9.1"]
KNOWN_FAILURES = {
    "test_cwd_r": "there is no R",
    "test_cwd_java": "there is no Java",
    "test_metadata_set_via_xattrs_surfaced_in_get_info": "code can set no extended attributes",
}
OF_THE_CURRENT_SDK = {"test_connect_normalizes_unset_tokens": "it mocks a function that is gone"}

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="needs ../shared/e2b-tests")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("sdk", ["of the tests", "current"])
def test_all_pass_but_the_known(sdk, tmp_path):
    env = {"PATH": "/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}
    if sdk != "current":
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path / "sdk"]
        subprocess.run([*install, *VERSIONS_OF_THE_TESTS], check=True)
        env |= {"PYTHONPATH": str(tmp_path / "sdk"), "E2B_VALIDATE_API_KEY": "false"}
    cases = []
    with serving("user") as gateway:
        for part in ("sdk", "interpreter"):
            report = tmp_path / f"{part}.xml"
            plugins = [
                "-p",
                "no:cacheprovider",
                "-p",
                "no:schemathesis",
                "-p",
                "no:langsmith_plugin",
            ]
            command = [sys.executable, "-m", "pytest", *plugins, "-n3", f"--junitxml={report}"]
            variables = env | sdk_variables(gateway.new_user())
            subprocess.run(command, cwd=FOLDER / part, env=variables, check=False)
            cases += ElementTree.parse(report).iter("testcase")
    failed = {case.get("name") for case in cases if len(case)}
    assert len(cases) == 151
    assert failed == set(KNOWN_FAILURES | (OF_THE_CURRENT_SDK if sdk == "current" else {}))
