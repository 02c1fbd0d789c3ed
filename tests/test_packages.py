"""The boundaries between the packages, and that what is installed is all that the source needs."""

import ast
import sys
import tomllib
from functools import cache
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "app": {"index", "export", "mos_model"},
    "training": {"index", "export", "mos_model"},
    "index": {"export", "mos_model"},
    "export": {"mos_model"},
    "mos_model": set(),
    "mos_search": set(),
}
OURS = {*MAY_IMPORT, "tests", "benchmarks"}
DISTRIBUTIONS = {
    "argon2": "argon2-cffi",
    "cv2": "opencv-python-headless",
    "faiss": "faiss-cpu",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
}


def sources(package):
    return sorted([*ROOT.glob(f"{package}/**/*.py"), *ROOT.glob(f"{package}.py")])


@cache
def imports(package):
    """(file, top-level name) for every absolute import, those inside functions too."""
    found = set()
    for path in sources(package):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {(path, alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found.add((path, node.module))
    return {(path.relative_to(ROOT).as_posix(), name.partition(".")[0]) for path, name in found}


def requirements():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_those_below_it(package):
    forbidden = OURS - MAY_IMPORT[package] - {package}
    assert imports(package)
    assert {(file, name) for file, name in imports(package) if name in forbidden} == set()


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_every_third_party_import_is_a_requirement(package):
    declared = {canonicalize_name(requirement.name) for requirement in requirements()}
    declared |= {"ray"} if package == "index" else set()  # an extra
    foreign = {name for _, name in imports(package)} - OURS - sys.stdlib_module_names
    assert {canonicalize_name(DISTRIBUTIONS.get(name, name)) for name in foreign} - declared == set()


def test_the_package_list_is_every_folder_of_source():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = {path.parent.relative_to(ROOT) for package in MAY_IMPORT for path in sources(package)} - {Path()}
    assert set(listed["packages"]) == {".".join(folder.parts) for folder in folders}
    assert listed["py-modules"] == [path.stem for path in ROOT.glob("*.py")]


@pytest.mark.parametrize(
    ("platform", "machine", "expected"),
    [
        ("linux", "x86_64", ["faiss-gpu", "onnxruntime-gpu"]),
        ("linux", "aarch64", ["faiss-cpu", "onnxruntime"]),
        ("darwin", "arm64", ["faiss-cpu", "onnxruntime"]),
        ("darwin", "x86_64", ["faiss-cpu", "onnxruntime"]),
        ("win32", "AMD64", ["faiss-cpu", "onnxruntime-gpu"]),
        ("win32", "ARM64", ["faiss-cpu", "onnxruntime"]),
    ],
)
def test_a_platform_gets_one_of_each_pair_of_twins(platform, machine, expected):
    environment = {"sys_platform": platform, "platform_machine": machine}
    twins = [r for r in requirements() if r.name.startswith(("faiss", "onnxruntime"))]
    assert sorted(r.name for r in twins if r.marker.evaluate(environment)) == expected
