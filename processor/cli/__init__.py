"""The `saga` command."""

import click

from processor.cli.schemas import schemas
from processor.core.errors import SagaError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except SagaError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands)
@click.version_option(package_name="saga-processor")
def main() -> None:
    """Exactly-once sagas on Kafka. APP is `module:attribute`; settings come from SAGA_* variables."""


main.add_command(schemas)
