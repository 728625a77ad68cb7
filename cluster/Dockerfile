# From the repository's root: docker build --file cluster/Dockerfile --tag sedstudy .
FROM python:3.11-slim

# KubeRay's probes call wget, and train.compile needs a compiler.
RUN apt-get update && apt-get install --yes --no-install-recommends wget g++ && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /src/
COPY sedstudy /src/sedstudy
COPY search_spaces /src/search_spaces
RUN pip install --no-cache-dir "/src[encoders]"

RUN useradd --create-home --uid 1000 sedstudy
USER sedstudy
# Ray asks cloud metadata services where it runs unless this file exists, and reports once that statistics are off.
RUN echo '{}' > ~/ray_bootstrap_config.yaml
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
