# The processor's image. Your own app goes on top:
#
#   FROM saga-processor
#   COPY shop/ shop/
#   CMD ["run", "shop.sagas:app"]

ARG BASE=docker.io/library/python:3.13-slim

FROM ${BASE} AS build
COPY pyproject.toml README.md requirements.txt pytest_saga.py /source/
COPY processor /source/processor
COPY k8s/base /source/k8s/base
# Every dependency is a wheel, at the version that the tests ran on.
RUN python3 -m venv /opt/saga \
    && /opt/saga/bin/pip install --no-cache-dir --disable-pip-version-check --only-binary :all: \
        --constraint /source/requirements.txt "/source[console,tracing]" \
    && rm -r /opt/saga/lib/python3*/site-packages/processor/devstack

FROM ${BASE}
COPY --from=build /opt/saga /opt/saga
RUN install --directory --owner 10001 --group 10001 /var/lib/saga
ENV PATH=/opt/saga/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    PYTHONDONTWRITEBYTECODE=1 \
    SAGA_STATE_DIR=/var/lib/saga \
    SAGA_HTTP_BIND=0.0.0.0:8080
WORKDIR /app
USER 10001:10001
# The only place that is written to, so the root can be read-only.
VOLUME /var/lib/saga
EXPOSE 8080
# No shell in between: `saga` is process 1, and gets SIGTERM itself.
ENTRYPOINT ["saga"]
CMD ["--help"]
