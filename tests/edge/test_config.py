import codecs

import pytest
import tomlkit

from running import merged
from spectrasort import InputError
from spectrasort.files import shipped
from spectrasort.line.budget import check_timing, lanes_by_class
from spectrasort.line.config import Config, load_config
from spectrasort.model.manifest import Protection, Thresholds

EXAMPLES = sorted(shipped("device-config").glob("*.toml"))
SIMULATOR = shipped("device-config") / "simulator.toml"


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_loads_and_leaves_enough_time(path):
    config = load_config(path)
    check_timing(config, path)
    assert (config.name, config.model.parent) == (path.stem, path.parent)


@pytest.fixture
def write(tmp_path, model_file):
    def written(changes):
        content = merged(tomlkit.parse(SIMULATOR.read_text()).unwrap(), {"model": str(model_file)} | changes)
        (path := tmp_path / "line.toml").write_text(tomlkit.dumps(content))
        return path

    return written


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"belt": {"sped_mm_s": 1}}, "belt.sped_mm_s: unknown key"),
        ({"belt": {"speed_mm_s": -1}}, "belt.speed_mm_s: Input should be greater than 0"),
        ({"belt": {"speed_mm_s": float("nan")}}, "finite"),
        ({"belt": {"mm_per_tick": 1}}, "needs both gpio.encoder"),
        ({"belt": {"mm_per_tick": 0.01}, "gpio": {"encoder": {"pin": 9}}}, "45000 ticks a second"),
        ({"indexed": {}}, "exactly one of"),
        ({"lanes": {"male": {"pin": "GPIO2"}}}, "pin 2 is used by valve male and ready"),
        ({"lanes": {"male": {"classes": ["mail"]}}}, "classes are female, male"),
        ({"lanes": {"male": {"classes": ["female"]}}}, "goes to both"),
        ({"fallback": {"classes": ["male"]}}, "fallback.mixed = true"),
        # (30 - 34 / 2) mm at 450 mm/s is 29 ms; 1 + 20 + 5 + 10 / 2 ms is 31; 17 + 31 × 0.45 is 31 mm.
        ({"lanes": {"male": {"distance_mm": 30}}}, "leaves 29 ms after a 34 mm item has passed, but the decision"),
        ({"lanes": {"male": {"distance_mm": 30}}}, "take 31 ms. Move the valve beyond 31 mm"),
        # (28 - 2 - 2) mm is 53.3 ms; (9 + 1) × 6 + 1 ms is 61.
        ({"spectrometer": {"scans": 9}}, "53.3 ms, but 9 × 5 ms with 1 ms of latency may need 61.0 ms"),
        ({"spectrometer": {"scans": 2, "trigger": 3}}, "scans must be 1"),
        ({"gpio": {"debounce_ms": 40}}, "told from a bounce"),
        ({"name": "../etc"}, "name: String should match"),
        ({"model": "absent.model"}, "absent.model cannot be read"),
    ],
)
def test_run_refuses_a_bad_config_before_it_touches_anything(cli, write, tmp_path, changes, cause):
    result = cli("run", write(changes))
    assert (result.status, cause in result.err) == (2, True), result.err
    assert [path.name for path in tmp_path.iterdir()] == ["line.toml"]


def test_a_pin_in_quotes_and_a_keyword_in_capitals_mean_the_same(write):
    typed = load_config(write({"gpio": {"driver": "Simulated", "ready": {"pin": "2", "active": "HIGH"}}}))
    assert typed.gpio == load_config(write({})).gpio


def test_a_class_without_a_lane_is_refused(model):
    manifest = model.manifest.model_copy(update={"classes": ("double", "female", "male")})
    with pytest.raises(InputError, match="class double has no lane"):
        lanes_by_class(load_config(SIMULATOR), manifest, "line.toml")


def test_a_protected_class_may_not_fall_back_among_another(model):
    config = load_config(shipped("device-config") / "eggs-belt.toml")

    def lanes(protected):
        thresholds = Thresholds(confidence=0.7, protect={protected: Protection(share=0.99, ceiling=0.1)})
        changes = {"classes": ("Fertile", "Infertile"), "thresholds": thresholds}
        return lanes_by_class(config, model.manifest.model_copy(update=changes), "line.toml")

    assert lanes("Fertile") == {"Fertile": "setter", "Infertile": "infertile"}
    with pytest.raises(InputError, match='protects "Infertile"'):
        lanes("Infertile")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_config_reads_alike_however_an_editor_saved_it(tmp_path, encoding):
    text = SIMULATOR.read_text().replace("[lanes.male]", '[lanes."雄蚕茧"]').replace("\n", "\r\n")
    (path := tmp_path / "line.toml").write_bytes(codecs.encode(text, encoding))
    assert list(load_config(path).lanes) == ["female", "雄蚕茧"]


@pytest.mark.parametrize("content", [b"", b"model = ", b"\0\xff" * 99, b"a = " + b"[" * 9999, b"#" * 2**21])
def test_a_file_that_is_no_config_is_refused(tmp_path, content):
    (path := tmp_path / "line.toml").write_bytes(content)
    with pytest.raises(InputError, match=r"line\.toml"):
        load_config(path)


def test_the_reference_describes_every_key(request):
    page = (request.config.rootpath / "docs" / "config.md").read_text()
    sections = Config.model_json_schema()["$defs"].values()
    keys = {key for section in sections for key in section.get("properties", ())} | set(Config.model_fields)
    assert not [key for key in keys if f"`{key}`" not in page and f"[{key}" not in page]
