"""What the guarantees say that one instance of the puppet does: plain lists, no storage and no engine code."""

from dataclasses import dataclass, field

from tests.unit.puppet import HOLD, Caught, Did, Either, Start, mended


@dataclass(eq=False)
class Sent:
    event: object
    claim: tuple
    partition: int
    time: int
    read_at: int


@dataclass(eq=False)
class Timer:
    due: int
    key: str | None
    tag: str
    acts: list
    read_at: int


@dataclass
class Clocks:
    now: int
    horizon: int = 0


@dataclass
class Model:
    clocks: Clocks
    retention: int | None
    emitted: list = field(default_factory=list)
    refused: list = field(default_factory=list)

    def __post_init__(self):
        self.forget()

    def forget(self):
        self.ran = self.running = False
        self.steps, self.outcome, self.failed, self.touched = 0, None, None, 0
        self.claims, self.timers, self.waiting, self.retried = {}, [], [], []

    @property
    def status(self):
        if self.failed:
            return "suspended"
        if not self.ran and (self.waiting or self.retried):
            return "waiting"
        return "running" if self.running else "completed" if self.claims else None

    def take(self, sent):
        if sent.claim not in self.claims:
            self.claims[sent.claim] = self.touched = self.clocks.now
            self.waiting.append(sent)
            self.settle()

    def mend(self, action):
        failed, self.failed, self.touched = self.failed, None, self.clocks.now
        if isinstance(failed, Timer) and action == "retry":
            self.fire(failed)
        elif isinstance(failed, Timer):
            self.timers.remove(failed)
        elif action == "retry":
            self.retried.insert(0, failed)
        else:
            self.refused.append((failed.event.tag, "skipped"))
        self.settle()

    def settle(self):
        while not self.failed and (work := self.next_work()):
            self.touched = self.clocks.now
            if isinstance(work, Timer):
                self.fire(work)
            else:
                (self.retried if work in self.retried else self.waiting).remove(work)
                self.apply(work)
        if self.status == "completed" and self.retention and self.touched + self.retention < self.clocks.horizon:
            self.forget()

    def next_work(self):
        partitions = {}
        for sent in self.waiting:
            partitions.setdefault(sent.partition, []).append(sent)
        lanes = sorted(partitions.values(), key=lambda lane: (lane[0].time, lane[0].read_at))
        queue = self.retried + [sent for lane in lanes for sent in lane]
        if not self.ran:
            openers = [sent for sent in queue if isinstance(sent.event, Start | Either)]
            expired = [sent for sent in queue if sent.read_at + HOLD.seconds * 1000 < self.clocks.horizon]
            return openers[0] if openers else min(expired, key=lambda sent: sent.read_at, default=None)
        timer = min(self.timers, key=lambda timer: timer.due, default=None)
        if queue and (self.retried or timer is None or queue[0].time <= timer.due):
            return queue[0]
        return timer if timer and timer.due <= self.clocks.horizon and timer.read_at < self.clocks.horizon else None

    def apply(self, sent):
        event = sent.event
        if self.running and isinstance(event, Start):
            self.refused.append((event.tag, "already-started"))
        elif not self.running and not isinstance(event, Start | Either | Caught):
            self.refused.append((event.tag, "already-completed" if self.ran else "never-started"))
        elif fails(event):
            self.failed = sent
        elif not self.running and isinstance(event, Caught):
            self.emitted.append(Did(event.tag, sent.time, 0, self.outcome))
        else:
            if not self.running:
                self.ran, self.running, self.steps, self.outcome = True, True, 0, None
            self.obey(event, sent.time, sent.read_at)

    def fire(self, timer):
        if fails(timer):
            self.failed = timer
        else:
            self.timers.remove(timer)
            self.obey(timer, timer.due, timer.read_at)

    def obey(self, cause, time, read_at):
        self.steps += 1
        self.emitted.append(Did(cause.tag, time, self.steps))
        for number, act in enumerate(cause.acts):
            if act.key is not None:
                self.timers = [timer for timer in self.timers if timer.key != act.key]
            if act.verb in ("after", "at"):
                due = (time if act.verb == "at" else self.clocks.now) + act.seconds * 1000
                self.timers.append(Timer(due, act.key, f"{cause.tag}.{number}", act.then, read_at))
        if any(act.verb == "complete" for act in cause.acts):
            self.running, self.outcome, self.timers = False, cause.tag, []


def fails(cause):
    return any(act.verb == "fail" for act in cause.acts) and cause.tag not in mended
