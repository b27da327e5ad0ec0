"""The errors that users see. Each carries the command's exit status."""


class TestbedError(Exception):
    """Base of every error that the kit raises on purpose."""

    __test__ = False  # pytest would collect it by its name
    exit_status = 3


class InputError(TestbedError):
    """A scenario, option or path is wrong. Nothing was started."""

    exit_status = 2


class WorkloadError(TestbedError):
    """A flow or a command on a live fabric did not end well. The fabric is still usable."""

    exit_status = 1


class MachineError(TestbedError):
    """The machine lacks something, or the engine broke down."""
