"""Finds the app that a command names."""

import importlib
import os
import sys
import traceback

from processor.app import App
from processor.core.errors import SagaError


def load_app(spec: str) -> App:
    """`spec` is `module:attribute`. The attribute defaults to `app`, and the module may be a file's path."""
    module_name, _, attribute = spec.partition(":")
    module_name = module_name.removesuffix(".py").removeprefix("./").replace("/", ".")
    if not all(part.isidentifier() for part in module_name.split(".")):
        raise SagaError(
            f"{spec!r} names no app. Write module:attribute, such as shop.sagas:app, from the project's folder."
        )
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except SagaError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise SagaError(
                f"There is no module {module_name}. Run from its project's folder, or install it."
            ) from None
        frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in frame.filename]
        place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        raise SagaError(
            f"Importing {module_name} failed{place}: {type(error).__name__}: {error}. Mend that first."
        ) from None
    app = getattr(module, attribute or "app", None)
    if not isinstance(app, App):
        apps = [f"{module_name}:{name}" for name, value in vars(module).items() if isinstance(value, App)]
        remedy = f"Did you mean {' or '.join(apps)}?" if apps else 'Add one: app = App("name", sagas=[...]).'
        raise SagaError(f"{module_name} has no App named {attribute or 'app'!r}. {remedy}")
    return app
