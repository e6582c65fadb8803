from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_the_templates_and_the_static_files():
    packed = {Path(file.path) for file in WheelBuilder(str(ROOT)).recurse_included_files()}
    for folder in ("review/templates", "review/static", "views/templates"):
        files = set((ROOT / "src/misroute" / folder).iterdir())
        assert files
        assert files <= packed
