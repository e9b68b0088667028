"""`saga skip`."""

import click


@click.command()
@click.argument("app")
@click.option("--saga", required=True)
@click.option("--tenant", default="")
@click.option("--id", "business_id", required=True)
def skip(app: str, saga: str, tenant: str, business_id: str) -> None:
    """Dead-letter the event on which an instance is suspended, and carry on."""
    from processor.admin.dispatch import Dispatch
    from processor.core.errors import SagaError
    from processor.kafka.cluster import Cluster
    from processor.loading import load_app
    from processor.settings import load_settings
    from processor.stored.changelog import decode_instance

    settings = load_settings()
    dispatch = Dispatch(Cluster(settings), settings.app_name or load_app(app).name)
    [seen] = dispatch.send([dispatch.command("inspect", saga, tenant, business_id)])
    if seen.instance is None or (failure := decode_instance(seen.instance).failure) is None:
        raise SagaError(f"That instance is {seen.status or 'unknown'}, not suspended. Check --tenant and --id.")
    [reply] = dispatch.send([dispatch.command("skip", saga, tenant, business_id, failure=failure.id)])
    click.echo(f"{reply.outcome}: the instance is {reply.status}.")
