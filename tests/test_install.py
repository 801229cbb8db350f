"""What is shipped and what is declared. checks/installs.py runs real installs, which take minutes."""

import ast
import re
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src/foldwise"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {
    name: needs for name, needs in PROJECT["optional-dependencies"].items() if name not in ("dev", "bench")
}


def names(requirements):
    return {re.match(r"[\w.-]+", one)[0].lower().replace("_", "-") for one in requirements}


def imported_libraries():
    """Each outside module that the source imports anywhere, and the distributions that provide it."""
    modules = set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    outside = modules - sys.stdlib_module_names - {"foldwise"}
    return {module: names(providers.get(module, [module])) for module in outside}


@pytest.fixture(scope="module")
def unpacked_sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    (built,) = SdistBuilder(str(ROOT)).build(directory=str(folder))
    with tarfile.open(built) as archive:
        archive.extractall(folder, filter="data")
    return Path(built.removesuffix(".tar.gz"))


def test_a_wheel_built_from_the_sdist_holds_the_package_and_nothing_else(unpacked_sdist, tmp_path):
    (built,) = WheelBuilder(str(unpacked_sdist)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(built) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    code = {path.relative_to(PACKAGE.parent).as_posix() for path in PACKAGE.rglob("*.py")}
    assert shipped == code | {"foldwise/__init__.pyi", "foldwise/py.typed", "foldwise/report/page.html"}


def test_the_sdist_leaves_out_what_a_user_put_in_the_clone(unpacked_sdist, tmp_path):
    strays = ["houses.csv", "my-results/model.fw", "src/foldwise/__pycache__/kernel.nbi"]
    for stray in strays:
        (unpacked_sdist / stray).parent.mkdir(exist_ok=True)
        (unpacked_sdist / stray).touch()
    (built,) = SdistBuilder(str(unpacked_sdist)).build(directory=str(tmp_path))
    with tarfile.open(built) as archive:
        assert not [name for name in archive.getnames() if name.partition("/")[2] in strays]


def test_every_library_that_is_imported_is_declared_and_the_reverse():
    declared = names(PROJECT["dependencies"]).union(*map(names, EXTRAS.values()))
    imported = imported_libraries()
    assert not [module for module, providers in imported.items() if not providers & declared]
    assert not declared.difference(*imported.values())


def test_every_dependency_has_a_lower_bound_and_a_pin():
    needs = [one for group in [PROJECT["dependencies"], *EXTRAS.values()] for one in group]
    pins = re.findall(r"^[\w.-]+==[\w.]+(?=;|$)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    assert not [one for one in needs if ">=" not in one]
    assert names(needs) <= names(pins)
