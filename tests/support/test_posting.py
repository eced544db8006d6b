import pytest

from bot.ports.errors import RateLimited
from bot.support.posting import PartPoster


class Service:
    def __init__(self, refuses):
        self.parts, self.refuses, self.looks = [], refuses, 0

    async def send(self, number):
        if number == self.refuses:
            self.refuses = None
            raise RateLimited(1)
        self.parts.append(number)
        return f"id{number}"

    async def find_sent(self):
        self.looks += 1
        return {number: f"id{number}" for number in self.parts}


@pytest.mark.parametrize("restarted", [False, True])
async def test_a_post_goes_on_at_the_part_where_it_stopped(restarted):
    service, poster = Service(refuses=1), PartPoster()
    with pytest.raises(RateLimited):
        await poster.post_all("m1", 3, service.send, service.find_sent, again=False)
    poster = PartPoster() if restarted else poster
    assert await poster.post_all("m1", 3, service.send, service.find_sent, again=restarted) == ["id0", "id1", "id2"]
    assert (service.parts, service.looks) == ([0, 1, 2], restarted)
