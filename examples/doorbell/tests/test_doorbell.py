import pytest

pytestmark = pytest.mark.fabric("lab.yaml")


def transfer(fabric, *options):
    server = fabric.start("h4", ["./doorbell", "serve"], ready={"rdma_port": 7471})
    fabric.exec("h1", ["./doorbell", "send", "h4", *options], rdma=True)
    return server.wait(check=False)


def test_the_bug_hides_on_a_quiet_fabric(fabric):
    assert transfer(fabric).stdout == "200 records, 0 stale\n"


def test_loss_shows_the_bug(fabric):
    fabric.inject(port="leaf2:h4", loss="2%", start="100us")
    assert "was announced before it arrived" in transfer(fabric).stderr


def test_the_fix_survives_loss(fabric):
    fabric.inject(port="leaf2:h4", loss="2%", start="100us")
    before = fabric.counters()
    assert transfer(fabric, "fixed").stdout == "200 records, 0 stale\n"
    assert (fabric.counters() - before)["ports.leaf2:h4.injected_drops"] > 0
