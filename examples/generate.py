"""Generate a project from an example's answers, and lay the example's files over it."""

import json
import shutil
import sys
from pathlib import Path

import click

from cookiecutter_triton_backend import generation
from cookiecutter_triton_backend.scaffold import RefusalError

EXAMPLES = Path(__file__).resolve().parent
ANSWERS = "answers.json"
NAMES = sorted(path.parent.name for path in EXAMPLES.glob(f"*/{ANSWERS}"))


def generate(example: Path, output_dir: Path) -> Path:
    """Return the new project's folder. Nothing is built yet."""
    answers = json.loads((example / ANSWERS).read_text(encoding="utf-8"))
    project = generation.write(generation.ask(answers, prompt=False), output_dir)
    if (example / "model_repository").is_dir():
        shutil.rmtree(project / "model_repository")
    # Examples share files through links, which arrive as copies.
    shutil.copytree(
        example,
        project,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns(ANSWERS, "__pycache__"),
        copy_function=shutil.copy,
    )
    return project


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("name", type=click.Choice(NAMES))
@click.option(
    "-o",
    "--output-dir",
    type=click.Path(path_type=Path, file_okay=False),
    default=".",
    metavar="DIR",
    help="Where to make the project's folder.  [default: .]",
)
def main(name: str, output_dir: Path) -> None:
    """Make a project of your own from an example."""
    try:
        project = generate(EXAMPLES / name, output_dir)
    except RefusalError as error:
        sys.exit(f"error: {error}".replace("give another backend_name, or", "give another"))
    click.echo(f"Generated {project}. Its README.md says how to build, test and serve it.")


if __name__ == "__main__":
    main()
