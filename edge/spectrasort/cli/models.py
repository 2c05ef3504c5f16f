import base64
from typing import Annotated, Any

from typer import Argument, Exit, Option

from spectrasort.cli.display import answer, clock_time, out, show_adaptation, table
from spectrasort.cli.lines import Line, ask, subcommands
from spectrasort.cli.options import AsJson, ModelFile, print_json
from spectrasort.errors import MODEL_KEPT
from spectrasort.model.file import load_model

Product = Annotated[str | None, Option(help="The product that it is for. Default: the one being sorted.")]
Activate = Annotated[bool, Option("--activate", help="Sort with it at once.")]

model = subcommands("Manage the running line's models, one for each product.")


@model.command("list")
def list_models(line: Line = None, as_json: AsJson = False) -> None:
    """Show each product's models."""
    shelf = ask(line, "models")
    rows = [
        (
            product["name"],
            each["id"],
            use * (each["id"] == product["model"]),
            clock_time(each["added"]),
            each["parent"] or "",
        )
        for product in shelf["products"]
        for use in ["sorting" if product["name"] == shelf["active"] else "chosen"]
        for each in product["models"]
    ]
    print_json(shelf) if as_json else out.print(table(["product", "model", "", "added", "adapted from"], rows))


@model.command()
def add(
    model_file: ModelFile,
    line: Line = None,
    product: Product = None,
    activate: Activate = False,
    as_json: AsJson = False,
) -> None:
    """Copy a model to the line, if its classes and range fit."""
    load_model(model_file)  # so that a fault is named by the user's own file
    content = base64.b64encode(model_file.read_bytes()).decode()
    _offer(line, ask(line, "add", content=content, product=product), activate, as_json)


@model.command()
def adapt(line: Line = None, product: Product = None, activate: Activate = False, as_json: AsJson = False) -> None:
    """Adapt the active model to the items labelled in the last day. The exit status is 3 if nothing would gain."""
    outcome = ask(line, "adapt", product=product)
    if not as_json:
        show_adaptation(outcome)
    if outcome["model"]:
        _offer(line, outcome, activate, as_json)
    elif as_json:
        print_json(outcome)
    raise Exit(0 if outcome["model"] else MODEL_KEPT)


@model.command()
def activate(name: Annotated[str, Argument(metavar="PRODUCT|ID")], line: Line = None, as_json: AsJson = False) -> None:
    """Switch to a product's model, or to any by its id, between two items."""
    _switched(ask(line, "activate", name=name), as_json)


@model.command()
def rollback(line: Line = None, as_json: AsJson = False) -> None:
    """Undo the last activation."""
    _switched(ask(line, "rollback"), as_json)


def _offer(line: str | None, added: dict[str, Any], activate: bool, as_json: bool) -> None:
    if activate:
        _switched(added | ask(line, "activate", name=added["model"]), as_json)
    else:
        answer(
            added,
            f"Added for {added['product']}. To sort with it: spectrasort model activate {added['model']}",
            as_json,
        )


def _switched(now: dict[str, Any], as_json: bool) -> None:
    answer(now, f"Sorting {now['product']} with {now['model']} as {now['variant']}.", as_json)
