"""Running tests/programs/churn.c on a live fabric: h1 writes to h4 over one queue pair after another."""

from pathlib import Path

from testbed.experiment.live.fabric import session_of

CHURN = Path(__file__).parents[1] / "programs" / "churn.c"
SETUP = {"files": [str(CHURN)], "build": "gcc -O1 churn.c -o churn -libverbs"}
PACKET_BYTES = 1024


def churn(fabric, ending, rounds, packets, give_up_us=0, **options):
    arguments = [ending, rounds, packets * PACKET_BYTES, give_up_us]
    server = fabric.start("h4", ["./churn", "serve", *arguments], ready={"port": 7001}, **options)
    fabric.exec("h1", ["./churn", "h4", *arguments], **options)
    server.wait()


def send_states(fabric):
    """How many are in use now, and the most that ever were."""
    readout = session_of(fabric).read()
    return len(readout.send_states), readout.engine.send_states_used
