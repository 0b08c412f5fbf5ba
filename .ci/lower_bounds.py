"""Print pip constraints that pin each of pyproject.toml's lower bounds."""

import tomllib
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text())
project = settings["project"]
groups = [settings["build-system"]["requires"], project["dependencies"], *project["optional-dependencies"].values()]
print(*sorted({line.replace(">=", "==") for group in groups for line in group if ">=" in line}), sep="\n")
print("pyparsing<3.3")  # later ones warn of names that the oldest Matplotlib uses
