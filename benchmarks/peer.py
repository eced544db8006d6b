"""The peer: slack-bolt alone, answering each reply in its thread and storing nothing. Takes Slack's API URL."""

import asyncio
import os
import sys
from typing import Any

import aiohttp
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient


async def answer(event: dict[str, Any], client: AsyncWebClient) -> None:
    if thread := event.get("thread_ts"):
        await client.chat_postMessage(channel=event["channel"], thread_ts=thread, text="Waiting for you.")


async def serve(api_url: str) -> None:
    async with aiohttp.ClientSession() as pool:
        app = AsyncApp(client=AsyncWebClient(os.environ["SLACK_BOT_TOKEN"], base_url=api_url, session=pool))
        app.event("message")(answer)
        await AsyncSocketModeHandler(app).start_async()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1]))
