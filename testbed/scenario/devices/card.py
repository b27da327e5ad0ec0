"""The keys of the `nic` section that make it a real card. With their defaults it is ideal: it costs nothing."""

from typing import Annotated

from pydantic import PlainSerializer

from testbed.scenario.devices.switch import NicPort
from testbed.scenario.values.clock import SECOND, timeout_in_effect
from testbed.scenario.values.fields import AS_TIME, Rate, between, one_of, or_word, whole
from testbed.scenario.values.units import MESSAGE_RATE, TIME

_Latency = Annotated[int, between(TIME, "0", "1ms"), AS_TIME]
_MessageRate = Annotated[int, between(MESSAGE_RATE, "1K/s", "1000M/s"), PlainSerializer(MESSAGE_RATE.exact)]


class Card(NicPort):
    latency: _Latency = 0
    """What host and card [add to a packet](nics.md#latency), once as it is sent and once as it is received."""
    fetch_latency: _Latency = 0
    """What it takes to read the host's memory. A request of over 220 bytes takes this much longer to send, and its
    ACK this much less."""
    message_rate: Annotated[_MessageRate | None, or_word("unlimited")] = None
    """The most messages a second that one queue pair sends."""
    total_message_rate: Annotated[_MessageRate | None, or_word("unlimited")] = None
    """The most messages a second that all its queue pairs send together."""
    bus_rate: Annotated[Rate | None, or_word("unlimited")] = None
    """The most RDMA payload that passes between card and host, in each direction. Each packet also takes its time
    at this rate, on top of the latency."""
    retry_timer: Annotated[str, one_of("exact", "connectx")] = "exact"
    """The [schedule of timeouts and retries](nics.md#timeouts-and-retries), for flows and programs alike."""
    least_timeout: Annotated[int, between(TIME, "0", "5s"), AS_TIME] = 0
    """A queue pair that asks for a shorter timeout gets this one, rounded to 4.096 us x 2^n."""
    early_resend: Annotated[int, between(TIME, "8us", "5s"), AS_TIME] = TIME.parse("1ms")
    """Under `retry_timer: connectx` with a `least_timeout`, how soon a busy queue pair first resends."""
    selective_window: Annotated[int | None, whole(1, 32_000), or_word("unlimited")] = None
    """The most packets that selective repeat keeps for a queue pair. It lowers `max_in_flight` to this."""

    @property
    def resends_early(self) -> bool:
        return self.retry_timer == "connectx" and self.least_timeout > 0

    def timeout_for(self, asked: int) -> int:
        """The timeout that a queue pair gets in the guest."""
        return timeout_in_effect(max(asked, self.least_timeout))

    def time_to_send(self, messages: int, size: int) -> int:
        """The least that all its queue pairs together need for so many messages, with `size` bytes in all."""
        by_messages = messages * SECOND // self.total_message_rate if self.total_message_rate else 0
        return max(by_messages, size * 8 * SECOND // self.bus_rate if self.bus_rate else 0)


def added_round_trip(requester: Card, responder: Card, mtu: int) -> int:
    """What two cards add to the round trip of a full packet and its ACK."""
    return (
        2 * (requester.latency + responder.latency)
        + requester.fetch_latency
        - min(responder.latency, responder.fetch_latency)
        + sum(card.time_to_send(0, mtu) for card in (requester, responder))
    )
