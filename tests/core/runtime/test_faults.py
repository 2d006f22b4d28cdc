"""Attribution of a changed plan to the vendor's faults."""

import pytest

from tests.support.toy import RESULT, build_toy_case, load_toy

STEPS = """
- let:
    first: {bugfix: undercount, fixed: 10 + n, vendor: 10}
    second: {bugfix: overcount, fixed: 10 - m, vendor: 10}
"""


@pytest.mark.parametrize("vendor", [False, True])
@pytest.mark.parametrize(
    ("n", "m", "expected_faults"), [(3, 3, []), (3, 2, ["undercount", "overcount"]), (0, 2, ["overcount"])]
)
def test_faults_are_empty_only_if_bugfixes_cancel(tmp_path, vendor, n, m, expected_faults):
    rules = load_toy(
        tmp_path,
        STEPS,
        manifest={"bugfixes": "{undercount: Too few., overcount: Too many.}"},
        result=RESULT.replace("workspace: 0", "workspace: first + second"),
    )
    result = rules.variant(vendor=vendor).evaluate(build_toy_case(n=n, m=m))
    assert (result.workspace, result.faults) == (20 if vendor else 20 + n - m, expected_faults)
