"""Feishu and Lark, over the long connection."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="feishu",
    factory="adapters.feishu.adapter:FeishuAdapter",
    section="feishu",
    settings="adapters.feishu.settings:FeishuSettings",
    secrets=("FEISHU_APP_ID", "FEISHU_APP_SECRET"),
    place_key="feishu_chats",
    alert_key="feishu_chat",
    wizard="adapters.feishu.configure:GUIDE",
)
