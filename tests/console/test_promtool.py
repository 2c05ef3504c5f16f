"""Prometheus's own tool judges the example config, the alert rules and what a running line serves."""

import json
import re
import shutil
import subprocess

import pytest

from consoles import fetch
from helpers import eventually
from spectrasort.files import shipped

pytestmark = pytest.mark.programs

RULES = shipped("device-config") / "prometheus-alerts.yml"
BUCKET = 'spectrasort_valve_late_seconds_bucket{{line="a",le="{}"}}'
# An alert, series sampled each minute that raise it, and series that do not.
CASES = [
    ("LineUnreachable", {'up{job="spectrasort"}': "0x30"}, {'up{job="spectrasort"}': "1x30"}),
    ("LineStopped", {'spectrasort_state{state="fault"}': "1x30"}, {'spectrasort_state{state="paused"}': "1x30"}),
    ("LineAlarm", {'spectrasort_alarm{alarm="dim"}': "1x30"}, {'spectrasort_alarm{alarm="dim"}': "1x10 stale"}),
    (
        "ManyItemsFallBack",
        *(
            {'spectrasort_verdicts_total{verdict="ok"}': "0+100x30", 'spectrasort_verdicts_total{verdict="late"}': late}
            for late in ("0+30x30", "0+20x30")
        ),
    ),
    (
        "ValvesLate",
        *(
            {
                BUCKET.format(0.001): f"0+{prompt}x30",
                BUCKET.format(0.0025): "0+1000x30",
                BUCKET.format("+Inf"): "0+1000x30",
            }
            for prompt in (980, 995)
        ),
    ),
    ("ReferencesExpireSoon", *({"spectrasort_reference_age_seconds": f"{hours * 3600}+60x30"} for hours in (11, 10))),
    ("Drifting", {"spectrasort_drift_advice": "1x30"}, {"spectrasort_drift_advice": "0x30"}),
]


@pytest.fixture
def promtool(program):
    def run(*words, given=None):
        done = subprocess.run([program("promtool"), *words], input=given, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout.decode()

    return run


def test_the_example_config_and_its_rules_are_accepted(promtool, tmp_path):
    for path in shipped("device-config").glob("prometheus*.yml"):
        shutil.copy(path, tmp_path)
    (tmp_path / "spectrasort.password").touch()
    assert f"{len(CASES)} rules found" in promtool("check", "config", tmp_path / "prometheus.yml")


def test_each_alert_fires_when_it_should_and_only_then(promtool, tmp_path):
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "30m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] * fires,
                }
            ],
        }
        for alert, raising, quiet in CASES
        for series, fires in ((raising, True), (quiet, False))
    ]
    (path := tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    assert "SUCCESS" in promtool("test", "rules", path)


def test_a_line_serves_valid_metrics_and_each_one_that_the_rules_use(promtool, start):
    line = start(alarms={"window": 10}, referenced=False)
    promtool("check", "metrics", given=fetch(line.address + "metrics").body)
    line.take_references()
    line.sorts(20)
    line.rig.conditions = line.rig.conditions.model_copy(update={"spectrometer": "unplugged"})
    eventually(lambda: fetch(line.address + "metrics").body.count(b'alarm="spectrometer"'))
    promtool("check", "metrics", given=(served := fetch(line.address + "metrics").body))
    assert set(re.findall(rb"spectrasort_\w+", RULES.read_bytes())) <= set(re.findall(rb"(?m)^\w+", served))
