"""Install foldwise as its users do, outside the checkout, and run the demo and a prediction each time.

It checks the last commit, needs uv and git on the path of a POSIX system, and takes about ten minutes.
As root it runs the read-only installs as `nobody`, who must be able to read the Python that `newest` gets.

    python checks/installs.py newest 3.15    # a wheel, no extras, read-only, with and without a home
    python checks/installs.py lowest 3.14    # a git URL, the lowest versions, two cold starts at once, extras
"""

import argparse
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DEMO_ROWS = 442
NEEDS_AN_EXTRA = [
    ("sequences", "Translator().fit(['ab', 'ba'] * 20, ['ba', 'ab'] * 20)"),
    ("sequences", "Transcriber().fit(list(numpy.random.default_rng(0).random((40, 9, 2))), ['a', 'b'] * 20)"),
    ("sequences", "load('Translator.fw')"),
    ("control", "FittedQ().fit(None)"),
]
# Those that lean most on other libraries, where the demo does not.
TESTS = ["tests/tables", "tests/cluster", "tests/tasks/test_control.py"]
# The newest scikit-learn may need a newer Python than the tests run on.
SHARES_IN_A_PIPELINE = """
from sklearn import datasets, pipeline, preprocessing
import foldwise as fw
model = pipeline.make_pipeline(preprocessing.StandardScaler(), fw.Ridge())
print(fw.plan(model, {"ridge__alpha": [1, 2]}, *datasets.load_diabetes(return_X_y=True)))
"""


def expect(fact: object, claim: str, evidence: str = "") -> None:
    if not fact:
        sys.exit(f"FAILED: {claim}\n{evidence}")
    print(f"ok: {claim}", flush=True)


def tool(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def show_versions(venv: Path) -> None:
    print(*tool(venv / "bin/python", "-V").split(), *tool("uv", "pip", "freeze", "-qp", venv).split())


def compiled_code(folder: Path) -> dict[Path, int]:
    """Numba's cache files, and when each was written."""
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.nb[ic]")}


@dataclass(frozen=True)
class User:
    """Someone who runs an install from `desk`, with no setting but a home."""

    venv: Path
    desk: Path
    home: Path
    account: pwd.struct_passwd | None = None

    def run(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        who = self.account
        return subprocess.run(
            [self.venv / "bin" / program, *arguments],
            cwd=self.desk,
            env={"HOME": str(self.home), "PATH": os.defpath, "LANG": "C.UTF-8"},
            capture_output=True,
            text=True,
            **({"user": who.pw_uid, "group": who.pw_gid, "extra_groups": []} if who else {}),
        )

    def main_job(self, out: str) -> str:
        """Run the demo, and return its model's predictions."""
        predict = "predict", f"{out}/model.fw", f"{out}/diabetes.csv", "--out", f"{out}/predictions.csv"
        for command in [("demo", "--out", out), predict]:
            started, done = time.monotonic(), self.run("foldwise", *command)
            expect(
                not done.returncode, f"{out}: {command[0]}, {time.monotonic() - started:.0f} s", done.stderr
            )
            print(done.stderr, end="")
        predictions = (self.desk / out / "predictions.csv").read_text()
        expect(len(predictions.splitlines()) == 1 + DEMO_ROWS, f"{out}: every row has a prediction")
        expect("<img" in (self.desk / out / "report.html").read_text(), f"{out}: the report has figures")
        return predictions


def check_missing_extras(user: User, table: str) -> None:
    done = user.run("python", "-c", "from foldwise import *")
    expect(not done.returncode, "every public name imports with no extra", done.stderr)
    shutil.copy(ROOT / "tests/store/fixtures/format-1/Translator.fw", user.desk)
    for name, code in NEEDS_AN_EXTRA:
        said = user.run("python", "-c", f"import foldwise, numpy; foldwise.{code}").stderr
        expect(f"extra {name!r}" in said, f"{code.partition('(')[0]} names the extra {name}", said)
    (user.desk / "parts").mkdir()
    user.run("python", "-c", f"import polars; polars.read_csv({table!r}).write_parquet('0.parquet')")
    (user.desk / "0.parquet").rename(user.desk / "parts/0.parquet")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        cluster = [table, "--cluster", f"tcp://127.0.0.1:{ours.getsockname()[1]}"]
        for what, arguments in {"--cluster": cluster, "a folder of Parquet": ["parts"]}.items():
            done = user.run("foldwise", "fit", *arguments, "--target", "progression")
            told = done.returncode == 2 and "extra 'dask'" in done.stderr and "Traceback" not in done.stderr
            expect(told, f"{what} exits with 2 and names the extra dask", done.stderr)


def newest(python: str, clone: Path, scratch: Path) -> None:
    venv, desk, home = scratch / "venv", scratch / "desk", scratch / "home"
    tool("uv", "build", "-q", clone, "--out-dir", scratch)  # The wheel is built from the sdist.
    tool("uv", "venv", "-qp", python, venv)
    tool("uv", "pip", "install", "-qp", venv, "--compile-bytecode", *scratch.glob("*.whl"))
    show_versions(venv)
    shutil.rmtree(clone)
    for folder, _, _ in os.walk(venv):
        os.chmod(folder, 0o555)
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
    for folder in desk, home:
        folder.mkdir()
        if account:
            os.chown(folder, account.pw_uid, account.pw_gid)

    user = User(venv, desk, home, account)
    predictions = user.main_job("cold")
    cached = compiled_code(home)
    expect(cached and not compiled_code(venv), f"the cache is in the home folder: {len(cached)} files")
    expect(user.main_job("warm") == predictions, "cached code predicts the same")
    expect(compiled_code(home) == cached, "the second run compiled nothing")
    check_missing_extras(user, "cold/diabetes.csv")
    plan = user.run("python", "-c", SHARES_IN_A_PIPELINE)
    expect("Ridge" in plan.stdout, "a sweep sees the steps of a pipeline", plan.stdout + plan.stderr)
    homeless = User(venv, desk, venv / "absent", account)
    expect(homeless.main_job("homeless") == predictions, "with no writable home it predicts the same")


def lowest(python: str, clone: Path, scratch: Path) -> None:
    venv, pins, project = scratch / "venv", scratch / "lowest.txt", clone / "pyproject.toml"
    tool("uv", "venv", "--seed", "-qp", python, venv)
    extras = "--extra", "control", "--extra", "dask"
    tool("uv", "pip", "compile", "-qp", venv, "--resolution", "lowest-direct", project, *extras, "-o", pins)
    tool(venv / "bin/pip", "install", "-qc", pins, f"git+{clone.as_uri()}")
    show_versions(venv)

    user = User(venv, scratch, scratch)
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(user.main_job, ["first", "second"])
    cached = compiled_code(venv)
    expect(first == second == user.main_job("third"), "two cold runs at once and a third predict the same")
    expect(cached and compiled_code(venv) == cached, f"the third compiled nothing: {len(cached)} files")
    shown = user.run("foldwise", "fit", "--help").stdout
    expect(" [required]" in shown, "the help has no stray escapes", shown)

    tool("uv", "pip", "install", "-qp", venv, "-r", pins, "hypothesis", "pandas", "pytest")
    show_versions(venv)
    tests = subprocess.run([venv / "bin/pytest", *TESTS], cwd=clone)
    expect(not tests.returncode, "the tests of tables and of the extras dask and control pass")


def main() -> None:
    cases = {"newest": newest, "lowest": lowest}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("python", help="a version that uv can find, or an interpreter's path")
    parser.add_argument("--keep", action="store_true", help="leave the install in place, to look into")
    given = parser.parse_args()
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="foldwise-") as name:
        scratch = Path(tempfile.mkdtemp(prefix="foldwise-") if given.keep else name)
        scratch.chmod(0o755)
        print(f"In {scratch}", flush=True)
        tool("git", "-c", "advice.detachedHead=false", "clone", "-q", ROOT, scratch / "clone")
        cases[given.case](given.python, scratch / "clone", scratch)


if __name__ == "__main__":
    main()
