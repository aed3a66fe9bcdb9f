"""Installs nnc each way into an empty folder, and runs the manual's samples on Silero VAD there."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

BAZEL = shlex.split(os.environ.get("BAZEL", "bazel"))
SAMPLE = re.compile(r"^`([\w.]+)`:\n\n```\w*\n(.*?)^```", re.MULTILINE | re.DOTALL)
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
TOLERANCE = 1e-4


def run(*command: str | Path, cwd: Path, stdin: bytes = b"", **variables: str) -> str:
    result = subprocess.run(
        command, cwd=cwd, input=stdin, env=ENVIRONMENT | variables, stdout=subprocess.PIPE
    )
    assert result.returncode == 0, result.stdout.decode()
    return result.stdout.decode()


class Project:
    """A user's folder, which holds the model and the files that pages of the manual spell out."""

    def __init__(self, folder: Path, docs: Path, frames: np.ndarray, speech: np.ndarray) -> None:
        self.folder, self.docs, self.frames, self.speech = folder, docs, frames, speech

    def copy_samples(self, page: str, prefix: Path | None = None) -> None:
        for name, text in SAMPLE.findall((self.docs / page).read_text()):
            (self.folder / name).write_text(text.replace("/usr/local", str(prefix)))

    def run(self, *command: str | Path, **variables: str) -> str:
        return run(*command, cwd=self.folder, **variables)

    def expect_speech(self, *command: str | Path, **variables: str) -> None:
        printed = run(*command, cwd=self.folder, stdin=self.frames.tobytes(), **variables)
        np.testing.assert_allclose(np.array(printed.split(), float), self.speech, atol=TOLERANCE)

    def build_with_cmake(self, prefix: Path) -> None:
        flags = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Werror"
        self.run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", flags)
        self.run("cmake", "--build", "build")


@pytest.fixture
def project(
    tmp_path: Path, checkout: Path, vad_model: Path, frames: np.ndarray, speech: np.ndarray
) -> Project:
    shutil.copy(vad_model, tmp_path)
    return Project(tmp_path, checkout / "docs", frames, speech)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory, checkout: Path) -> Path:
    """It is moved after the installation, which must not matter."""
    folder = tmp_path_factory.mktemp("install")
    run("make", "install", f"PREFIX={folder / 'first place'}", cwd=checkout)
    return (folder / "first place").rename(folder / "prefix")


def test_cpp_through_cmake(project: Project, prefix: Path) -> None:
    project.copy_samples("cpp.md")
    project.build_with_cmake(prefix)
    project.expect_speech("build/detect")


def test_c_through_pkg_config(project: Project, prefix: Path) -> None:
    project.copy_samples("c.md")
    search = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(project.run("pkg-config", "--cflags", "--libs", "nnc", **search))
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    project.run("cc", *strict, "detect.c", *flags, "-o", "detect")
    project.expect_speech("./detect", LD_LIBRARY_PATH=str(prefix / "lib"))
    version = project.run("pkg-config", "--modversion", "nnc", **search)
    assert project.run(prefix / "bin/nnc", "--version") == f"nnc {version}"


def test_the_library_keeps_to_itself(prefix: Path) -> None:
    def symbols(kind: str) -> list[str]:
        listing = run("nm", "-DC", kind, "--format=just-symbols", "lib/libnnc.so", cwd=prefix)
        return listing.splitlines()

    public = re.compile(r"NNC_1$|nnc_\w+@|((typeinfo|typeinfo name|vtable) for )?nnc::v1::")
    exported = symbols("--defined-only")
    assert "nnc_runner_run@@NNC_1" in exported
    assert [name for name in exported if not public.match(name) or "Impl::" in name] == []
    foreign = re.compile("protobuf|onnx|blas")
    assert [name for name in symbols("--undefined-only") if foreign.search(name)] == []
    assert not foreign.search(run("ldd", "lib/libnnc.so", cwd=prefix))


def test_generated_code_through_cmake(project: Project, prefix: Path) -> None:
    project.copy_samples("build-rules.md")
    project.build_with_cmake(prefix)
    project.expect_speech("build/detect")


def test_generated_code_through_bazel(project: Project, prefix: Path) -> None:
    project.copy_samples("build-rules.md", prefix)
    project.run(*BAZEL, "--batch", f"--output_base={prefix.parent / 'bazel'}", "build", "//:detect")
    project.expect_speech("bazel-bin/detect")


def expect_pip_installs(project: Project, requirement: str | Path, recording: Path) -> None:
    project.run(sys.executable, "-m", "venv", "venv")
    project.run("venv/bin/pip", "install", "--no-compile", requirement)
    project.copy_samples("python.md")
    project.expect_speech("venv/bin/python", "detect.py")
    project.run("venv/bin/python", "tour.py")
    assert "12." in project.run("venv/bin/python", "accumulate.py")

    flags = "-i sr=16000 --shape state=2x1x128 --state state=stateN --hop 512 --context input=64"
    lines = project.run(
        "venv/bin/nnc", "stream", "silero_vad.onnx", "-i", f"input={recording}", *flags.split()
    ).splitlines()
    printed = np.loadtxt(lines)[: len(project.speech), 1]
    np.testing.assert_allclose(printed, project.speech, atol=TOLERANCE)


def test_python_from_the_wheel(project: Project, checkout: Path, recording: Path) -> None:
    [wheel] = (checkout / "dist").glob("nnc-*.whl")
    expect_pip_installs(project, wheel, recording)

    packages = next(project.folder.glob("venv/lib/*/site-packages"))
    binaries = [*packages.glob("nnc/_native*.so"), packages / "nnc.scripts/nnc"]
    from_system = set(re.findall(r"(\S+?)\.so\S* => (?:/usr)?/lib", project.run("ldd", *binaries)))
    assert from_system <= {"libc", "libm", "libgcc_s", "libstdc++", "libpthread", "libz"}

    names = " ".join(zipfile.ZipFile(wheel).namelist())
    assert "nnc/py.typed" in names and "nnc/_native.pyi" in names
    for part in ("LICENSE", "onnx", "nanobind", "libprotobuf", "libopenblas", "libsndfile", "LGPL"):
        assert f"licenses/{part}" in names


def test_python_from_a_git_url(project: Project, checkout: Path, recording: Path) -> None:
    """This builds the last commit, without what is not yet committed."""
    commit = run("git", "rev-parse", "HEAD", cwd=checkout).strip()
    expect_pip_installs(project, f"git+{checkout.as_uri()}@{commit}", recording)
