"""Reads the containers that the docs, the Compose files and the Kubernetes manifests describe."""

import argparse
import re
import shlex
from dataclasses import dataclass, field

import yaml

from deployment import DEPLOY, PROJECT


@dataclass
class Recipe:
    name: str
    target: str  # of the Dockerfile
    read_only: bool
    writable: list  # folders with a volume or a tmpfs on them
    arguments: list = field(default_factory=list)  # in place of the image's CMD
    env: dict = field(default_factory=dict)
    secrets: list = field(default_factory=list)  # the paths of files
    user: str = ""  # in place of the image's


def _docker_runs():
    """An option that is not known here is an error, so that no restriction is lost."""
    parser = argparse.ArgumentParser()
    for flag in ("--read-only", "--rm"):
        parser.add_argument(flag, action="store_true")
    for option in ("-p", "-v", "--tmpfs", "--gpus", "--stop-timeout"):
        parser.add_argument(option, action="append", default=[])
    parser.add_argument("image")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)

    for page in [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]:
        text = page.read_text().replace("\\\n", "")
        for line in re.findall(r"^docker run (.* serve\b.*)", text, re.MULTILINE):
            options = parser.parse_args(shlex.split(line, comments=True))
            target = options.image.removeprefix("kiln:")
            writable = options.tmpfs + [volume.split(":")[1] for volume in options.v]
            yield Recipe(f"docker {target}", target, options.read_only, writable, options.arguments)


def _compose():
    def replica(name):
        return yaml.safe_load((DEPLOY / name).read_text())["services"]["kiln-1"]

    plain = replica("compose.yaml")
    for service in (plain, plain | replica("compose.cuda.yaml")):
        target = service["build"]["target"]
        yield Recipe(
            f"compose {target}",
            target,
            service["read_only"],
            [mount.split(":")[0] for mount in service.get("tmpfs", [])],
            env=service["environment"],
            secrets=[f"/run/secrets/{name}" for name in service["secrets"]],
        )


def _kubernetes():
    deployment = yaml.safe_load((DEPLOY / "kubernetes/deployment.yaml").read_text())
    pod = deployment["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    paths = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    yield Recipe(
        "kubernetes",
        "cuda",
        container["securityContext"]["readOnlyRootFilesystem"],
        [paths[volume["name"]] for volume in pod["volumes"] if "emptyDir" in volume],
        env={entry["name"]: entry.get("value") for entry in container["env"]},
        secrets=[
            f"{paths[volume['name']]}/{item['path']}"
            for volume in pod["volumes"]
            for item in volume.get("secret", {}).get("items", [])
        ],
        user="{runAsUser}:{runAsGroup}".format(**pod["securityContext"]),
    )


RECIPES = [*_docker_runs(), *_compose(), *_kubernetes()]
