# From the top of the repository: docker build -f deploy/Dockerfile -t reqbot .
# The image holds no coding agent and none of your build tools. Add them in an image that starts FROM this one.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git git-lfs openssh-client procps \
        chromium-headless-shell fonts-noto-color-emoji fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /tmp/source/
COPY bot /tmp/source/bot
COPY adapters /tmp/source/adapters
COPY templates /tmp/source/templates
# An environment of its own, off PATH, so that a repository's `python` is not the bot's.
RUN python -m venv /opt/reqbot \
    && /opt/reqbot/bin/pip install --no-cache-dir "/tmp/source[browser,feishu]" \
    && ln -s /opt/reqbot/bin/reqbot /usr/local/bin/reqbot \
    && rm -rf /tmp/source \
    && useradd --uid 10001 --create-home --home-dir /var/lib/reqbot reqbot

USER 10001
WORKDIR /var/lib/reqbot
VOLUME /var/lib/reqbot
ENV PATH=/var/lib/reqbot/.local/bin:$PATH
EXPOSE 8377
HEALTHCHECK --start-period=30s CMD ["/opt/reqbot/bin/python", "-P", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8377, timeout=5); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
CMD ["reqbot", "serve"]
