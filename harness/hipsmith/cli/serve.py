"""`hipsmith serve`: what `--host` runs on the other machine."""

import click


@click.command("serve", hidden=True)
def command() -> None:
    """Answer another machine's --host on stdin and stdout."""
    from hipsmith.run.serve import serve

    serve()
