# From the checkout's root: docker build -f deploy/Dockerfile -t foresail .
FROM python:3.11-slim-bookworm

RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/foresail
COPY requirements.lock ./
# The usual build of torch brings gigabytes of CUDA with it.
RUN pip install --no-cache-dir --no-deps -c requirements.lock --index-url https://download.pytorch.org/whl/cpu torch

COPY pyproject.toml README.md LICENSE ./
COPY conf/base conf/base
COPY src src
# More packages, such as a database's driver.
ARG PACKAGES=""
RUN pip install --no-cache-dir -c requirements.lock . $PACKAGES

# With `--user`, the user has neither a name nor a home, and libraries ask for both.
ENV USER=foresail HOME=/tmp PYTHONUNBUFFERED=1
USER 1000
WORKDIR /studies
ENTRYPOINT ["foresail"]
