"""`saga provision`."""

import click


@click.command()
@click.argument("app")
@click.option(
    "--partitions", type=int, help="The number of homes: the most workers that can share the app. Fixed for good."
)
def provision(app: str, partitions: int | None) -> None:
    """Create the app's topics, register its schemas and store its manifest. Safe to repeat."""
    from processor.admin.provision import provision
    from processor.loading import load_app
    from processor.settings import load_settings

    provision(load_app(app), load_settings(), partitions, click.echo)
