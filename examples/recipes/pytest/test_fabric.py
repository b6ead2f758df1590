"""Tests that use the fixture. Your own program would stand where the stock tools do."""

import json

import pytest
from conftest import Lab


def test_a_host_sees_its_cable_pulled(lab: Lab) -> None:
    assert "State: Active" in lab.run("node0007", "ibstat")
    lab.madlab("link", "down", "node0007")
    assert "State: Down" in lab.run("node0007", "ibstat")


def test_a_slow_link_is_found(lab: Lab) -> None:
    lab.madlab("link", "degrade", "leaf002:6", "1xEDR")
    findings = map(json.loads, lab.madlab("check", "--json", status=1).splitlines())
    assert [found["rate"] for found in findings if found["kind"] == "degraded-link"] == ["1xEDR"]


@pytest.mark.lab("--generate", "rail:4,2")
def test_a_host_has_an_adapter_for_each_rail(lab: Lab) -> None:
    assert lab.run("node0003", "ibstat", "-l").split() == ["mlx5_0", "mlx5_1"]
