"""`kind: training`: one step of a transformer, made from its shape and its parallelism, as Megatron-LM runs it.

Neighbouring ranks form a tensor-parallel group, those groups a pipeline stage, and the stages the job. Each stage runs
its micro-batches one forward, one backward (1F1B).
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Any

from pydantic import Field, model_validator
from typing_extensions import Self

from testbed.scenario.steps.builder import Builder
from testbed.scenario.steps.lockstep import Groups, Lockstep, groups_of
from testbed.scenario.steps.step import MOST_RANKS, Step
from testbed.scenario.traffic.schedule import MOST_OPERATIONS
from testbed.scenario.traffic.workload import Expansion, Surroundings
from testbed.scenario.values.fields import Problem, one_of, whole

MODELS = {
    "gpt2-xl": {"layers": 48, "width": 1600, "sequence": 1024},
    "gpt3-13b": {"layers": 40, "width": 5120, "sequence": 2048},
    "gpt3-175b": {"layers": 96, "width": 12288, "sequence": 2048},
    "llama2-7b": {"layers": 32, "width": 4096, "sequence": 4096},
    "llama2-70b": {"layers": 80, "width": 8192, "sequence": 4096},
    "mixtral-8x7b": {"layers": 32, "width": 4096, "sequence": 4096, "experts": 8, "experts_per_token": 2},
}
_VALUE_BYTES = 2  # of an activation or a weight
_ATTENTION, _FEED_FORWARD = 4, 8  # a layer's parameters, over the width squared
_TP, _DP, _EP, _PP = range(4)  # the communicators

Degree = Annotated[int, whole(1, MOST_RANKS)]


class Training(Step):
    model: Annotated[str, one_of(*MODELS)] | None = None
    """A named model, which gives `layers`, `width`, `sequence` and its experts. A key given beside it goes over it."""
    layers: Annotated[int, whole(1, 1000)] = 0
    """The transformer's layers. Default: those of `model`."""
    width: Annotated[int, whole(1, 100_000)] = 0
    """The hidden size. Default: that of `model`."""
    sequence: Annotated[int, whole(1, 10_000_000)] = 2048
    """The tokens of a sequence."""
    micro_batches: Annotated[int, whole(1, 10_000)] = 1
    """The micro-batches that each pipeline runs in the step."""
    micro_batch_size: Annotated[int, whole(1, 10_000)] = 1
    """The sequences of a micro-batch."""
    tp: Degree = 1
    """The degree of tensor parallelism. There are `tp` x `dp` x `pp` ranks."""
    dp: Degree = 1
    """The degree of data parallelism."""
    pp: Degree = 1
    """The stages of the pipeline."""
    ep: Degree = 1
    """The degree of expert parallelism: so many neighbours in a data-parallel group exchange tokens."""
    experts: Annotated[int, whole(1, 10_000)] | None = None
    """The experts of a layer, whose weights are divided over `ep`. Default: the weights are those of a dense model."""
    experts_per_token: Annotated[int, whole(1, 64)] = 1
    """The experts that each token visits."""
    sequence_parallel: bool = False
    """Divides what pipeline stages and experts exchange by `tp`."""
    gradient_bytes: Annotated[int, whole(1, 4)] = 2
    """The size of one gradient."""
    buckets: Annotated[int, whole(1, 1000)] = 4
    """A stage exchanges its weights and gradients in so many parts, at most one a layer. With 1, nothing overlaps."""
    tflops: float = Field(default=400.0, ge=0.001, le=1e9)
    """What one rank achieves, in 10^12 floating-point operations a second. It gives the compute times."""

    @model_validator(mode="before")
    @classmethod
    def _with_model(cls, given: Any) -> Any:
        return MODELS.get(str(given.get("model")).strip().lower(), {}) | given

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if not self.layers or not self.width:
            raise ValueError(f"give `layers` and `width`, or a `model`: {', '.join(MODELS)}")
        if self.pp > self.layers:
            raise Problem(("pp",), f"{self.layers} layers cannot fill {self.pp} stages")
        if self.dp % self.ep:
            raise Problem(("ep",), f"expert groups are parts of a data-parallel group, so it must divide dp, {self.dp}")
        if self.experts and self.experts % self.ep:
            raise Problem(("ep",), f"it must divide the {self.experts} experts")
        if self.experts and self.experts_per_token > self.experts:
            raise Problem(("experts_per_token",), f"there are only {self.experts} experts")
        return self

    def expand(self, around: Surroundings) -> Expansion:
        built = self.builder(around.graph, self.tp * self.dp * self.pp)
        if (computes := 4 * self.layers * self.micro_batches * self.tp * self.dp) > MOST_OPERATIONS:
            raise Problem((), f"this has {computes:,} computes, and the limit is {MOST_OPERATIONS:,} operations")
        stages = [_Stage(self, built, number) for number in range(self.pp)]
        built.reserve(sum((stage.collectives() for stage in stages), Counter()))
        for earlier, later in pairwise(stages):
            earlier.connect(later, "forward")
            later.connect(earlier, "backward")
        for stage in stages:
            stage.run()
        return self.finish(built, around.graph)


class _Stage:
    def __init__(self, job: Training, built: Builder, number: int) -> None:
        self._job, self._built, self._number = job, built, number
        ranks = range(number * job.tp * job.dp, (number + 1) * job.tp * job.dp)
        self._ranks = Lockstep(built, ranks)
        self._layers = _part(range(job.layers), number, job.pp)
        count = min(job.buckets, len(self._layers))
        self._buckets = [_part(self._layers, bucket, count) for bucket in range(count)]
        self._tensor_groups, self._expert_groups = groups_of(ranks, job.tp, 1), groups_of(ranks, job.ep, job.tp)
        tokens = job.micro_batch_size * job.sequence
        self._activations = _VALUE_BYTES * tokens * job.width
        self._own_activations = self._activations // (job.tp if job.sequence_parallel else 1)
        # A weight costs two operations a token. Attention's scores and their weighted sum come on top.
        flops = {
            "attention": tokens * job.width * (2 * _ATTENTION * job.width + 4 * job.sequence),
            "feed-forward": tokens * 2 * _FEED_FORWARD * job.width**2 * job.experts_per_token,
        }
        self._forward_time = {half: count / job.tp / job.tflops for half, count in flops.items()}  # in picoseconds
        # By direction and micro-batch, each rank's receive from the stage before, and its send to the one after.
        self._receives: dict[tuple[str, int], dict[int, int]] = {}
        self._sends: dict[tuple[str, int], dict[int, int]] = {}

    def _weights(self, bucket: range) -> Iterator[tuple[Groups, int]]:
        """The groups of ranks that hold the same weights, and how many of them each rank has in this bucket."""
        job, ranks = self._job, self._ranks.ranks
        unit = len(bucket) * job.width**2
        yield groups_of(ranks, job.dp, job.tp), (_ATTENTION + (0 if job.experts else _FEED_FORWARD)) * unit // job.tp
        if job.experts:
            own = _FEED_FORWARD * unit * job.experts // job.ep // job.tp
            yield groups_of(ranks, job.dp // job.ep, job.tp * job.ep), own

    def collectives(self) -> Counter[tuple[str, tuple[int, ...], int]]:
        job, wanted = self._job, Counter[tuple[str, tuple[int, ...], int]]()
        for kind, groups, size in (
            ("all-reduce", self._tensor_groups, self._activations),
            ("all-to-all", self._expert_groups, self._own_activations * job.experts_per_token),
        ):
            times = 4 * len(self._layers) * job.micro_batches
            wanted.update({(kind, group, size): times for group in groups if len(group) > 1})
        for groups, count in (each for bucket in self._buckets for each in self._weights(bucket)):
            for kind, size in (("all-gather", _VALUE_BYTES), ("reduce-scatter", job.gradient_bytes)):
                wanted.update((kind, group, count * size) for group in groups)
        return wanted

    def connect(self, following: "_Stage", direction: str) -> None:
        built = self._built
        for batch in range(self._job.micro_batches):
            built.schedule.name_next(f"micro-batch {batch + 1} {direction}: to the next stage")
            sends = self._sends[direction, batch] = {}
            receives = following._receives[direction, batch] = {}
            for source, target in zip(self._ranks.ranks, following._ranks.ranks, strict=True):
                channel = _PP * self._job.channels
                sends[source], receives[target] = built.transfer(source, target, self._own_activations, channel)
            built.operations += 2 * len(sends)

    def run(self) -> None:
        """The first stage runs ahead by one micro-batch for each later stage. Then forward and backward alternate."""
        batches = self._job.micro_batches
        ahead = min(self._job.pp - 1 - self._number, batches)
        for turn in range(batches + ahead):
            if turn < batches:
                self._forward(turn)
            if turn >= ahead:
                self._backward(turn - ahead)

    def _forward(self, batch: int) -> None:
        """In the first micro-batch, each bucket's weights are gathered while the bucket before it computes."""
        gathered = self._exchange("all-gather", 0, _VALUE_BYTES) if batch == 0 else []
        self._ranks.wait_for(self._receives.get(("forward", batch), {}))
        for number, bucket in enumerate(self._buckets):
            for ends in gathered:
                self._ranks.wait_for(ends)
            if batch == 0 and number + 1 < len(self._buckets):
                gathered = self._exchange("all-gather", number + 1, _VALUE_BYTES)
            for layer in bucket:
                for half, duration in self._forward_time.items():
                    self._half_layer(f"micro-batch {batch + 1} forward, layer {layer + 1}", half, duration)
        self._pass_on("forward", batch)

    def _backward(self, batch: int) -> None:
        """In the last micro-batch, each bucket's gradients leave as soon as they are complete."""
        self._ranks.wait_for(self._receives.get(("backward", batch), {}))
        for number, bucket in reversed(list(enumerate(self._buckets))):
            for layer in reversed(bucket):
                for half, duration in reversed(self._forward_time.items()):
                    self._half_layer(f"micro-batch {batch + 1} backward, layer {layer + 1}", half, 2 * duration)
            if batch == self._job.micro_batches - 1:
                self._exchange("reduce-scatter", number, self._job.gradient_bytes)
        self._pass_on("backward", batch)

    def _half_layer(self, layer: str, half: str, duration: float) -> None:
        """Tokens go to their experts and come back. Each half ends by adding up its tensor-parallel parts."""
        name, routed = f"{layer} {half}", self._own_activations * self._job.experts_per_token
        experts = self._expert_groups if half == "feed-forward" else []
        self._ranks.collective(name, "all-to-all", experts, routed, _EP)
        self._ranks.compute(name, duration)
        self._ranks.collective(name, "all-to-all", experts, routed, _EP)
        self._ranks.collective(name, "all-reduce", self._tensor_groups, self._activations, _TP)

    def _exchange(self, kind: str, bucket: int, value_bytes: int) -> list[dict[int, int]]:
        name = f"{'weights' if kind == 'all-gather' else 'gradients'} of bucket {bucket + 1}"
        parts = self._weights(self._buckets[bucket])
        return [self._ranks.begin(name, kind, groups, count * value_bytes, _DP) for groups, count in parts]

    def _pass_on(self, direction: str, batch: int) -> None:
        for rank, send in self._sends.get((direction, batch), {}).items():
            for earlier in self._ranks.last[rank]:
                self._built.schedule.after_end(send, earlier)


def _part(items: range, number: int, parts: int) -> range:
    return items[len(items) * number // parts : len(items) * (number + 1) // parts]
