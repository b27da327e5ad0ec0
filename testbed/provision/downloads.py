"""`--same-downloads`: this machine's proxy, pip index and certificates, as apt and pip settings for other machines."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from testbed.errors import InputError

_CERTIFICATES_THERE = "/opt/roce-testbed/certificates.pem"
_APT_OPTIONS = re.compile(r"Acquire::(Check-|Retries|https?::(Proxy(::| )|Timeout))", re.I)
_PIP_OPTIONS = ("cert", "extra-index-url", "index-url", "proxy", "retries", "timeout", "trusted-host")
_LOOPBACK = re.compile(r"[/@](localhost|127(\.\d+){3}|\[::1\])(?![\w.-])")


def write_settings(folder: Path) -> list[str]:
    """Write the settings into `folder`, and return the names of the files."""
    files = {"90roce-testbed": _apt_settings()}
    pip = _pip_settings()
    if certificates := pip.get("cert"):
        try:
            shutil.copyfile(Path(certificates).expanduser(), folder / "certificates.pem")
        except OSError as error:
            raise InputError(f"--same-downloads: cannot read the certificates in {certificates}: {error}") from None
        pip["cert"] = _CERTIFICATES_THERE
        files["90roce-testbed"].append(f'Acquire::https::CaInfo "{_CERTIFICATES_THERE}";')
    files["pip.conf"] = ["[global]", *(f"{name} = {value}" for name, value in sorted(pip.items()))]
    for name, lines in files.items():
        text = "".join(f"{line}\n" for line in lines)
        if local := _LOOPBACK.search(text):
            raise InputError(
                f"--same-downloads: this machine's proxy or index is on {local[1]}, which other machines cannot reach"
            )
        (folder / name).write_text(text)
    return [*files, *(["certificates.pem"] if certificates else [])]


def _apt_settings() -> list[str]:
    lines = [f'Acquire::{kind}::Proxy "{proxy}";' for kind in ("http", "https") if (proxy := _proxy(kind))]
    direct = os.environ.get("no_proxy", "").replace(",", " ").split() if lines else []
    lines += [
        f'Acquire::{kind}::Proxy::{host} "DIRECT";'
        for host in direct
        if re.fullmatch(r"\w[\w.-]*", host)
        for kind in ("http", "https")
    ]
    if shutil.which("apt-config"):  # last, because apt too puts its own settings before the environment's
        lines += filter(_APT_OPTIONS.match, _output("apt-config", "dump"))
    return lines


def _pip_settings() -> dict[str, str]:
    settings = {"proxy": _proxy("https"), "cert": os.environ.get("SSL_CERT_FILE", "")}
    listed = dict(line.split("=", 1) for line in _output(sys.executable, "-m", "pip", "config", "list") if "=" in line)
    for section in ("global", "install", ":env:"):
        settings |= {name: ast.literal_eval(text) for name in _PIP_OPTIONS if (text := listed.get(f"{section}.{name}"))}
    for name in ("index-url", "extra-index-url"):  # a folder of this machine is of no use there
        settings[name] = " ".join(url for url in settings.get(name, "").split() if url.startswith("http"))
    return {name: " ".join(value.split()) if name != "cert" else value for name, value in settings.items() if value}


def _proxy(kind: str) -> str:
    return os.environ.get(f"{kind}_proxy") or os.environ.get(f"{kind.upper()}_PROXY", "")


def _output(*command: str) -> list[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=120).stdout.splitlines()
