"""The `saga` command."""

import click

from processor.cli.check import check
from processor.cli.demo import demo
from processor.cli.dev import dev
from processor.cli.mend import skip
from processor.cli.mirror import mirror
from processor.cli.provision import provision
from processor.cli.run import run
from processor.cli.schemas import schemas
from processor.cli.send import send
from processor.cli.tail import tail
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
main.add_command(check)
main.add_command(provision)
main.add_command(run)
main.add_command(mirror)
main.add_command(skip)
main.add_command(demo)
main.add_command(dev)
main.add_command(send)
main.add_command(tail)
