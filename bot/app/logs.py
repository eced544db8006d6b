"""Log lines on standard error, with secrets masked, whichever library writes them."""

import logging
import os

import structlog

from bot.support.secrets import mask


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Masking("%(asctime)s %(levelname)-7s %(message)s"))
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logger = logging.getLogger("reqbot")
    logger.setLevel(logging.DEBUG if os.environ.get("REQBOT_DEBUG") else level)
    structlog.configure(
        processors=[structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)],
        wrapper_class=structlog.make_filtering_bound_logger(logger.level),
        logger_factory=lambda *_: logger,
    )
