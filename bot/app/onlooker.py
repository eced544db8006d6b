from bot.app.read_only import ReadOnlyBot as Onlooker
from bot.app.read_only import read_only_bot as looking

__all__ = ["Onlooker", "looking"]
