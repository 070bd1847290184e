"""A source that is planned as a job does it, but in this process."""

from headrace.connectors import plans
from headrace.state.entries import Progress


class Planned:
    """`stored` stands for the ledger."""

    def __init__(self, source, context, stored=()):
        self.source, self.context = source, context
        self.stored, self.splits = dict(stored), []

    def plan(self):
        self.splits = self.source.plan(self.context, Progress(self.stored))
        changes = plans.adopt(self.source, self.context, self.splits, Progress(self.stored))
        for key, value in changes.items():
            if value is None:
                del self.stored[key]
            else:
                self.stored[key] = value
        return self.splits
